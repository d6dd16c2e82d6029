"""Write commands.md and api-reference.md from the code: `python docs/generate.py`.

A test fails if either page differs from what this would write.
"""

import ast
import dataclasses
import inspect
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from cyclopts import Argument

import ensemblage
from ensemblage.cli.main import COMMANDS, app

GUIDES = {
    "cross-validate": "anneal.md#cross-validation",
    "kalman": "methods-compared.md#kalman",
    "errors": "methods-compared.md#errors",
    "fetch": "formats.md#downloading-an-entry",
}
"""The other commands have a page of their own name."""
SHARED = "Reading the files"

COMMANDS_HEAD = """\
# Command reference

`ensemblage COMMAND --help` prints the same. `python docs/generate.py` writes this page.

| Exit status | Meaning |
| --- | --- |
| 0 | Done |
| 2 | Bad input or usage, with a message that names the cause |
| 3 | Results were written, but [should not be relied on](verdict.md), or a test failed |
| 130 | Interrupted |
"""
API_HEAD = """\
# API reference

Everything that `import ensemblage` offers; [the guide](api.md) has examples. The arguments of a
command's function are [its options](commands.md), and `out` is `--out`. `python docs/generate.py`
writes this page.
"""


def _line(text: str | None) -> str:
    return " ".join((text or "").split()).replace("|", r"\|")


def _option(argument: Argument) -> str:
    default, names = argument.field_info.default, argument.names
    if argument.is_flag() and default is False:
        names = names[:1]
    shown = ", ".join(f"`{name}`" for name in names)
    if argument.required:
        default = "required"
    elif default is None or default is False or default == ():
        default = ""
    choices = ", ".join(f"`{each}`" for each in argument.get_choices() or ())
    words = _line(argument.parameter.help) + f" Choices: {choices}." * bool(choices)
    return f"| {shown} | {default} | {words} |"


def _options(arguments: list[Argument]) -> str:
    head = ["| Argument | Default | Meaning |", "| --- | --- | --- |"]
    return "\n".join([*head, *map(_option, arguments)]) + "\n"


def commands() -> Iterator[str]:
    yield COMMANDS_HEAD
    reading: list[Argument] = []
    for name, job in COMMANDS.items():
        found = [a for a in app[name].assemble_argument_collection(parse_docstring=True) if a.show]
        shared = [a for a in found if any(group.name == SHARED for group in a.parameter.group)]
        reading = shared or reading
        more = f" It also takes the options for [{SHARED.lower()}](#reading-the-files)."
        yield f"## {name}\n"
        yield f"{job} See [its page]({GUIDES.get(name, f'{name}.md')}).{more * bool(shared)}\n"
        yield _options([each for each in found if not any(each is other for other in shared)])
    yield f"## {SHARED}\n\nSee [from files to data sets](inputs.md).\n"
    yield _options(reading)


def _definition(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _signature(function: Any, node: ast.FunctionDef) -> str:
    written = node.args
    sources = {each.arg: each for each in ast.walk(written) if isinstance(each, ast.arg)}
    defaults = iter([*written.defaults, *filter(None, written.kw_defaults)])
    parts = []
    for name, each in inspect.signature(function).parameters.items():
        parts += ["*"] * (each.kind is each.KEYWORD_ONLY and "*" not in parts)
        text = "**" * (each.kind is each.VAR_KEYWORD) + ast.unparse(sources[name])
        if each.default is not each.empty:
            source = ast.unparse(next(defaults))
            text += f" = {each.default if isinstance(each.default, int | float) else source}"
        parts.append(text)
    # A line may break only between arguments.
    parts[-1] += f") -> {ast.unparse(node.returns)}"
    joined = ", ".join(part.replace(" ", "\0") for part in parts)
    filled = textwrap.fill(
        f"{node.name}({joined}", 96, subsequent_indent="    ", break_on_hyphens=False
    )
    return filled.replace("\0", " ")


def _members(owner: type) -> Iterator[tuple[str, str, str | None]]:
    """Yield the name, type and docstring of each field, property and method that it defines."""
    for node, after in pairwise([*_definition(owner).body, None]):
        if isinstance(node, ast.AnnAssign):
            words = after.value.value if isinstance(after, ast.Expr) else None
            yield node.target.id, ast.unparse(node.annotation), words
        elif isinstance(node, ast.FunctionDef):
            called = not any("property" in ast.unparse(each) for each in node.decorator_list)
            arguments = ", ".join(each.arg for each in node.args.args[1:])
            name = node.name + f"({arguments})" * called
            yield name, ast.unparse(node.returns), ast.get_docstring(node)


def _class(owner: type) -> Iterator[str]:
    yield f"### {owner.__name__}\n\n{ast.get_docstring(_definition(owner)) or ''}".strip() + "\n"
    members = [each for each in _members(owner) if not each[0].startswith("_")]
    rows = [
        f"| `{name}` | `{_line(kind)}` | {_line(says)} |" for name, kind, says in members if says
    ]
    if rows:
        yield "\n".join(["| Member | Type | Meaning |", "| --- | --- | --- |", *rows]) + "\n"
    rest = [f"`{name}`" for name, _, says in members if not says]
    rest += [f"all of [{b.__name__}](#{b.__name__.lower()})" for b in _lineage(owner)[1:2]]
    if rest:
        yield f"It {'also ' * bool(rows)}has {', '.join(rest)}.\n"


def _lineage(owner: type) -> list[type]:
    return [each for each in owner.__mro__ if each.__module__.startswith("ensemblage")]


def api_reference() -> Iterator[str]:
    yield API_HEAD
    public = [getattr(ensemblage, name) for name in ensemblage.__all__ if name != "__version__"]
    classes = [each for each in public if isinstance(each, type)]
    yield "## Functions\n"
    for function in (inspect.unwrap(each) for each in public if each not in classes):
        node = _definition(function)
        yield f"### {node.name}\n\n```text\n{_signature(function, node)}\n```\n"
        yield f"{ast.get_docstring(node)}\n"
        if dataclasses.is_dataclass(result := function.__annotations__["return"]):
            classes += _lineage(result)
    yield "## Classes\n"
    for owner in sorted(set(classes), key=lambda each: each.__name__):
        yield from _class(owner)


def pages() -> dict[str, str]:
    return {"commands.md": "\n".join(commands()), "api-reference.md": "\n".join(api_reference())}


if __name__ == "__main__":
    for file, text in pages().items():
        Path(__file__).with_name(file).write_text(text, encoding="utf-8")
