"""Write commands.md and api-reference.md from the code: `python docs/generate.py`.

A test fails if either page differs from what this would write.
"""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from cyclopts import Argument

import ensemblage
from ensemblage.cli.main import COMMANDS, app
from ensemblage.cli.options import READING

GUIDES = {
    "cross-validate": "anneal.md#cross-validation",
    "kalman": "methods-compared.md#kalman",
    "errors": "methods-compared.md#errors",
    "fetch": "formats.md#downloading-an-entry",
}
"""The other commands have a page of their own name."""
_PARAMETER = re.compile(r"^(\w+)\n((?:    .*\n?)+)", re.MULTILINE)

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

Everything that `import ensemblage` offers; [the guide](api.md) has examples. A command's function
takes [the command's options](commands.md) as keywords, with `_` for `-`; the tables here describe
its other parameters, and `help()` describes them all. `python docs/generate.py` writes this page.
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
        shared = [a for a in found if any(group.name == READING for group in a.parameter.group)]
        reading = shared or reading
        more = f" It also takes the options for [{READING.lower()}](#reading-the-files)."
        yield f"## {name}\n"
        yield f"{job} See [its page]({GUIDES.get(name, f'{name}.md')}).{more * bool(shared)}\n"
        yield _options([each for each in found if not any(each is other for other in shared)])
    yield f"## {READING}\n\nSee [from files to data sets](inputs.md).\n"
    yield _options(reading)


def _definition(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _signature(function: Any) -> str:
    parts = []
    for name, each in inspect.signature(function).parameters.items():
        parts += ["*"] * (each.kind is each.KEYWORD_ONLY and "*" not in parts)
        text = "**" * (each.kind is each.VAR_KEYWORD) + name
        if each.default is not each.empty:
            plain = isinstance(each.default, int | float | str | tuple | None)
            text += f"={each.default!r}" if plain else "=…"
        parts.append(text)
    returned = ast.unparse(_definition(function).returns).replace(" ", "\0")
    call = f"{function.__name__}({', '.join(parts)})\0->\0{returned}"
    filled = textwrap.fill(call, 96, subsequent_indent="    ", break_on_hyphens=False)
    return filled.replace("\0", " ")


def _function(function: Any, command_line: set[tuple[str, str]]) -> Iterator[str]:
    """The parameters that the command reference describes are not described again."""
    opening, _, rest = inspect.getdoc(function).partition("\n\nParameters\n----------\n")
    section, _, example = rest.partition("\nExamples\n--------\n")
    yield f"### {function.__name__}\n\n```text\n{_signature(function)}\n```\n\n{opening}\n"
    described = [(name, _line(text)) for name, text in _PARAMETER.findall(section)]
    rows = [
        f"| `{name}` | {text} |" for name, text in described if (name, text) not in command_line
    ]
    if rows:
        yield "\n".join(["| Parameter | Meaning |", "| --- | --- |", *rows]) + "\n"
    if example:
        yield f"```pycon\n{example}\n```\n"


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
    options = (each for name in COMMANDS for each in app[name].assemble_argument_collection())
    command_line = {(each.field_info.name, _line(each.parameter.help)) for each in options}
    for function in [each for each in public if each not in classes]:
        yield from _function(function, command_line)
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
