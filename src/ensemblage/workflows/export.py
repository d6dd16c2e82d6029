"""`export`: a finished result as files for deposition, viewers and other programs."""

import warnings
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from ensemblage.analysis.objections import sampling_converged
from ensemblage.arguments.archive import ExportArguments
from ensemblage.arguments.signatures import takes
from ensemblage.deposition.options import Format
from ensemblage.exceptions import InputError
from ensemblage.formats import result_file
from ensemblage.restraints.options import as_paths
from ensemblage.results.run import COMMANDS, open_run, read_summary
from ensemblage.runtime import output
from ensemblage.runtime.locking import SCRATCH
from ensemblage.workflows.folder import result_folder

DEFAULT_FOLDER = "export"
"""Within the result's own."""
_INTEGRATIVE = ("assess", "dock")


@dataclass(frozen=True)
class Exported:
    """The result of `export`."""

    folder: Path
    files: list[Path]
    """Those that this call wrote."""
    notes: list[str]
    """What was left out or changed, and what a deposition still needs."""
    summary: dict[str, Any]
    """What summary.json holds."""

    @property
    def converged(self) -> bool:
        return bool(self.summary["converged"])

    def __repr__(self) -> str:
        return f"<Exported to {self.folder}: {', '.join(path.name for path in self.files)}>"


@takes(ExportArguments)
def export(arguments: ExportArguments) -> Exported:
    """Export the result folder of `infer`, `anneal`, `assess` or `dock`.

    Examples
    --------
    >>> exported = ensemblage.export("hairpin", formats=["deposition", "pymol"])
    >>> print(exported.files, exported.notes)
    """
    result, formats, draws = Path(arguments.result), arguments.formats, arguments.draws
    title, unconverged = arguments.title, arguments.unconverged
    out = result / DEFAULT_FOLDER if arguments.out is None else Path(arguments.out)
    shifts, sequence = as_paths(arguments.shifts), as_paths(arguments.sequence)
    source = read_summary(result)
    asked = [formats] if isinstance(formats, str) else list(formats)
    chosen = _chosen_formats(result, source["command"], asked, shifts, draws, sequence, title)
    converged = bool(source.get("converged", source.get("exhaustive")))
    if "deposition" in chosen and not (converged or unconverged):
        advice = "--unconverged writes the deposition files all the same, marked as such."
        why = f"is not fit to deposit. {source['verdict']}"
        why = (
            why if sampling_converged(source) else "did not converge, so it is not fit to deposit."
        )
        lines = [f"{result} {why}", *source["reasons"]]
        raise InputError("\n  ".join([*lines, advice]))
    run = open_run(result) if source["command"] in COMMANDS else None
    origin = output.checksums([result / (result_file.NAME if run else "summary.json")])
    given = output.checksums([*shifts, *sequence])

    # Nothing replaces an earlier file until everything has been written.
    with ExitStack() as stack:
        folder = stack.enter_context(result_folder("export", replace(arguments, out=out)))
        earlier = folder.earlier()
        if earlier.get("command", "export") != "export":
            raise InputError(
                f"{out} holds results of `{earlier['command']}`, which an export would spoil; "
                f"choose another --out, such as {result / DEFAULT_FOLDER}"
            )
        folder.claim(origin)
        scratch = Path(stack.enter_context(TemporaryDirectory(prefix=SCRATCH, dir=out)))
        if run:
            from ensemblage.deposition.nmr import WRITERS, Request

            request = Request(run, scratch, shifts, title, draws)
            for each in chosen:
                WRITERS[each](request)
            notes = list(dict.fromkeys(request.notes))
        else:
            notes = _integrative(result, scratch, source, sequence, title)
        names = sorted(p.relative_to(scratch) for p in scratch.rglob("*") if p.is_file())
        written = {name.as_posix(): _digest(scratch / name) for name in names}
        kept = _make_way(out, written, earlier, origin, [*shifts, *sequence], folder.overwrite)
        folder.begin_writing(files=kept, coming=written)
        for name in names:
            output.put_in_place(scratch / name, out / name)

        settings = {"formats": chosen, "draws": draws, "title": title, "unconverged": unconverged}
        summary = {"converged": converged, "verdict": source["verdict"], "notes": notes}
        summary |= {"exported": source["command"], "files": kept | written, "further_inputs": given}
        summary |= folder.provenance(settings, source["seed"])
        folder.finish(summary)
    return Exported(out, [out / each for each in names], notes, output.plain(summary))


def _chosen_formats(
    result: Path,
    command: str,
    asked: list[Format],
    shifts: list[Path],
    draws: int | None,
    sequence: list[Path],
    title: str | None,
) -> list[Format]:
    """An option that would have no effect is refused, since its user expects one."""
    if command not in (*COMMANDS, *_INTEGRATIVE):
        raise InputError(
            f"{result} holds results of `{command}`; those of infer, anneal, assess and dock can "
            "be exported"
        )
    every: list[Format] = [each for each in get_args(Format) if each != "all"]
    if unknown := [each for each in asked if each not in get_args(Format)]:
        raise InputError(f"the format {unknown[0]!r} is none of {', '.join(get_args(Format))}")
    if command in _INTEGRATIVE:
        if shifts or draws is not None or set(asked) - {"deposition", "all"}:
            raise InputError(
                f"a result of `{command}` is exported whole; --format, --draws and --shifts are "
                "for those of infer and anneal"
            )
        return ["deposition"]
    if sequence:
        raise InputError(f"a result of `{command}` holds its sequence, so takes no --sequence")
    if command == "anneal":
        if "arviz" in asked:
            raise InputError("annealed models are not posterior draws, which is what ArviZ takes")
        every.remove("arviz")
    implied: list[Format] = ["dcd"] if draws is not None else []
    if shifts or title is not None or not (asked or implied):
        implied.append("deposition")
    return [each for each in every if each in (*asked, *implied) or "all" in asked]


def _digest(path: Path) -> str:
    return output.checksums([path])[0]["sha256"]


def _make_way(
    folder: Path,
    written: dict[str, str],
    earlier: dict[str, Any],
    origin: list[dict[str, str]],
    inputs: list[Path],
    overwrite: bool,
) -> dict[str, str]:
    """Refuse to replace what the user made or edited, and return the earlier files that stay."""
    # An export that was cut short may have left either version of a file.
    listed, coming = earlier.get("files", {}), earlier.get("coming", {})
    paths = {name: folder / name for name in (*listed, *coming, *written)}
    present = {
        name: path
        for name, path in paths.items()
        if path.is_file() and path.resolve().is_relative_to(folder.resolve())
    }
    digests = {name: _digest(path) for name, path in present.items()}
    untouched = {
        name: digest
        for name, digest in digests.items()
        if digest in (listed.get(name), coming.get(name))
    }
    for name in sorted(present.keys() & written.keys()):
        if not overwrite and name not in untouched:
            raise InputError(
                f"{present[name]} is not as `export` left it; choose another --out, or pass "
                "--overwrite"
            )
    if earlier.get("inputs") == origin:
        return {name: digest for name, digest in listed.items() if name in present} | untouched
    if untouched:
        output.begin_writing(folder, earlier)
    # The files of another calculation would pass for this one's.
    for name in untouched:
        if not any(map(present[name].samefile, inputs)):
            present[name].unlink()
    return {}


def _integrative(
    result: Path, out: Path, summary: dict[str, Any], sequences: list[Path], title: str | None
) -> list[str]:
    from ensemblage.deposition.integrative import export_integrative

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        export_integrative(result, out, summary, sequences=sequences, title=title)
    return [str(each.message) for each in caught if each.category is UserWarning]
