"""Writing report.html, and each of its figures as SVG and CSV."""

import base64
import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined

from ensemblage.report import figures
from ensemblage.report.blocks import Block, Figures, Items, Page, Viewer, table
from ensemblage.report.folder import FIGURES, REPORT
from ensemblage.report.labels import duration
from ensemblage.report.pages import integrative, nmr, samples
from ensemblage.report.plots import style
from ensemblage.report.source import ReportSource, Summary
from ensemblage.report.suspects import find_suspects

PAGES: dict[str, Callable[[ReportSource], Page]] = {
    "infer": nmr.infer,
    "anneal": nmr.anneal,
    "cross-validate": nmr.cross_validate,
    "kalman": nmr.kalman,
    "check": nmr.check,
    "errors": nmr.errors,
    "assess": samples.assess,
    "dock": integrative.dock,
    "select": integrative.select,
}

_MOST_NAMED_INPUTS = 3


class _Picture(NamedTuple):
    name: str
    title: str
    caption: str
    wide: bool
    svg: str
    """In base64."""


def write_report(folder: Path, result: Any = None) -> None:
    """Write the report of a finished result.

    `result` is what the command returned. `check`, `kalman` and `errors` need it, since their
    folders do not keep all that is shown.
    """
    summary = json.loads((folder / "summary.json").read_bytes())
    source = ReportSource(summary, folder, result)
    page = PAGES[source.command](source)
    page.sections["Provenance"] = _provenance(summary)
    with TemporaryDirectory(prefix=".partial.", dir=folder) as name:
        scratch = Path(name)
        blocks = [block for each in page.sections.values() for block in each]
        wanted = [name for block in blocks if isinstance(block, Figures) for name in block.names]
        pictures = {name: found for name in wanted if (found := _picture(name, source, scratch))}
        if suspects := find_suspects(source):
            del suspects["first_atom"], suspects["second_atom"]
            figures.write_csv(scratch / f"{figures.SUSPECTS}.csv", suspects)
        made = list(scratch.iterdir())
        text = _rendered(page, summary, pictures)
        (scratch / REPORT).write_text(text, encoding="utf-8", errors="replace")
        for path in made:
            (folder / FIGURES).mkdir(exist_ok=True)
            path.replace(folder / FIGURES / path.name)
        (scratch / REPORT).replace(folder / REPORT)


def _picture(name: str, source: ReportSource, folder: Path) -> _Picture | None:
    plot = figures.PLOTS[name]
    if not (numbers := plot.numbers(source)):
        return None
    figure = figures.drawn(name, numbers, source.summary)
    svg = style.as_svg(figure).encode()
    (folder / f"{name}.svg").write_bytes(svg)
    figures.write_csv(folder / f"{name}.csv", numbers)
    wide = figure.get_figwidth() > style.HALF
    return _Picture(name, plot.title, plot.caption, wide, base64.b64encode(svg).decode())


def _provenance(summary: Summary) -> list[Block]:
    def shown(value: Any) -> str:
        # A report is passed around, and need not tell where its author keeps files.
        if isinstance(value, str):
            return PurePath(value).name if PurePath(value).is_absolute() else value
        if isinstance(value, dict):
            return ", ".join(f"{key}: {shown(each)}" for key, each in value.items())
        return "; ".join(map(shown, value)) if isinstance(value, list) else json.dumps(value)

    run = {"version": summary["version"], "seed": summary["seed"]} | summary["settings"]
    run["time"] = f"{duration(summary['wall_seconds'])} ({duration(summary['cpu_seconds'])} of CPU)"
    settings = ([name, shown(value)] for name, value in run.items() if value not in (None, [], {}))
    inputs = ([each["name"], each["sha256"]] for each in summary["inputs"])
    return [
        table("Settings", ("Name", "Value"), settings, sortable=False),
        table("Inputs", ("File", "SHA-256"), inputs),
    ]


def _asset(name: str) -> str:
    return (files("ensemblage.report") / "assets" / name).read_text(encoding="utf-8")


def _rendered(page: Page, summary: Summary, pictures: dict[str, _Picture]) -> str:
    def has_content(block: Block) -> bool:
        if isinstance(block, Figures):
            return any(name in pictures for name in block.names)
        return bool(block.lines if isinstance(block, Items) else block)

    kept = {title: list(filter(has_content, blocks)) for title, blocks in page.sections.items()}
    names = [each["name"] for each in summary["inputs"]]
    rest = len(names) - _MOST_NAMED_INPUTS
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(_asset("report.html")).render(
        page=page,
        summary=summary,
        subject=", ".join(names[:_MOST_NAMED_INPUTS]) + f" and {rest:,} more" * (rest > 0),
        sections={title: blocks for title, blocks in kept.items() if blocks},
        pictures=pictures,
        has_viewer=any(isinstance(block, Viewer) for each in kept.values() for block in each),
        asset=_asset,
    )
