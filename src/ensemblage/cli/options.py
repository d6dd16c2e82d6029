"""From a command's class of arguments to its options on the command line."""

from collections.abc import Callable
from dataclasses import fields
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from ensemblage.arguments.signatures import PYTHON_ONLY, described
from ensemblage.docking.options import DockOptions
from ensemblage.restraints.options import InputOptions
from ensemblage.samples.options import ModelOptions

READING = "Reading the files"
_GROUPS: dict[Any, str] = {
    InputOptions: READING,
    DockOptions: "Model",
    ModelOptions: "What to compare",
}

Command = Callable[..., int]


def options_of(kind: Any) -> Callable[[Command], Command]:
    """Let a command's `**options` be the fields of `kind`, and describe its arguments by theirs.

    The command itself names only what it takes by position, or more narrowly than Python does.
    """
    hidden = {each.name for each in fields(kind) if each.metadata == PYTHON_ONLY}
    groups = {
        each.name: title
        for base, title in _GROUPS.items()
        if issubclass(kind, base)
        for each in fields(base)
    }

    def decorate(command: Command) -> Command:
        own, parameters = signature(command).parameters, []
        for field, description in described(kind):
            if field.name in hidden:
                continue
            each = own.get(field.name, field.replace(kind=field.KEYWORD_ONLY))
            hint = each.annotation
            if get_args(hint)[:2] in ((Path, str), (str, int), (str, Path)):
                hint = get_args(hint)[0]  # The second is for the convenience of Python's callers.
            negative = None if hint == bool | None else ()  # Only then does --no-… add a choice.
            usual = "Parameters" if each.kind is each.KEYWORD_ONLY else "Arguments"
            group = groups.get(each.name, usual)
            shown = Parameter(help=description, group=group, negative=negative)
            parameters.append(each.replace(annotation=Annotated[hint, shown]))
        parameters.sort(key=lambda each: (each.kind, each.default is not each.empty))
        command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate
