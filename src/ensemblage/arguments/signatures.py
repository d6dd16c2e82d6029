"""From a class of arguments to a function's signature and documentation."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from functools import cache, wraps
from itertools import pairwise
from typing import Any, ParamSpec, TypeVar

PYTHON_ONLY = {"python only": True}
"""The metadata of a field that is no option on the command line."""

Given = ParamSpec("Given")
Arguments = TypeVar("Arguments")
Result = TypeVar("Result")


@cache
def _field_docstrings(kind: type) -> dict[str, str]:
    """Python discards the string that follows a field, so it is read from the source."""
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(after.value).split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def described(kind: Any) -> list[tuple[inspect.Parameter, str]]:
    """Return each argument with its description: the positional ones, its own, the inherited."""
    descriptions: dict[str, str] = {}
    for owner in kind.__mro__[:-1]:
        for name, text in _field_docstrings(owner).items():
            descriptions.setdefault(name, text)
    place = list(descriptions).index
    parameters = inspect.signature(kind).parameters.values()
    ordered = [each for each in parameters if each.kind is not each.KEYWORD_ONLY]
    ordered += sorted((p for p in parameters if p not in ordered), key=lambda p: place(p.name))
    return [(each, descriptions[each.name]) for each in ordered]


def takes(
    kind: Callable[Given, Arguments],
) -> Callable[[Callable[[Arguments], Result]], Callable[Given, Result]]:
    """Give a workflow the signature of its class of arguments, and a section on its parameters."""

    def decorate(workflow: Callable[[Arguments], Result]) -> Callable[Given, Result]:
        @wraps(workflow)
        def function(*given: Given.args, **named: Given.kwargs) -> Result:
            return workflow(kind(*given, **named))

        arguments, returned = described(kind), workflow.__annotations__["return"]
        signature = inspect.Signature([each for each, _ in arguments], return_annotation=returned)
        function.__signature__ = signature  # type: ignore[attr-defined]
        section = "".join(
            f"{each.name}\n{textwrap.indent(textwrap.fill(text, 84), '    ')}\n"
            for each, text in arguments
        )
        opening, heading, example = (inspect.getdoc(workflow) or "").partition("Examples\n")
        function.__doc__ = f"{opening}Parameters\n----------\n{section}\n{heading}{example}"
        return function

    return decorate
