"""Run `infer` with its defaults on the suite, and set the results beside the deposited ensembles.

    python -m benchmarks.accuracy.suite SHARED --out DIR [--targets NAME ...] [--max-time S]
        [--seed N]
        [--threads N] [--tabulate] [--reassign] [--no-geometry]
        [--ramalyze PATH] [--probe PATH]

SHARED holds data/ and tools/. Every target has the same limit of wall time. A folder in DIR that
has a summary.json is reused, and an interrupted run carries on with the time that it has left, so
the suite can be run in parts; DIR refuses a part with another limit, seed, threads or CPU.
RMSDs are in Å, over the ordered backbone of targets.tsv, by tools/accuracy.py.
Geometry is over the residues that `infer` finds well defined: of our medoid, and averaged over the
deposited models. Where a cell has two figures, the second is the deposited ensemble's.
"""

import argparse
import csv
import json
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import gemmi
import numpy as np

import ensemblage
from benchmarks.accuracy import wrong_noes
from benchmarks.costs import processor
from benchmarks.peers import geometry
from ensemblage.analysis import goodness
from ensemblage.arguments.nmr import InferArguments
from ensemblage.formats import run_store
from ensemblage.restraints.prepare import InputOptions, prepare
from ensemblage.runtime.output import choose_threads

NO_TIME = 1e-9


def inputs_of(target):
    files = [target["folder"] / name for name in target["restraint_files"].split()]
    has_sequence = {".nef", ".str"} & set(files[0].suffixes)
    return files, InputOptions(sequence=None if has_sequence else target["folder"] / "sequence.seq")


def conditions(options):
    """Return what all the runs in the folder share, and refuse to add others."""
    path = options.out / "conditions.json"
    asked = {name: getattr(options, name) for name in ("max_time", "seed", "threads")}
    asked["processor"] = processor()
    if not path.exists():
        if options.tabulate or any(options.out.glob(f"*/{run_store.NAME}")):
            raise SystemExit(f"{options.out} has no record of the conditions of its runs")
        options.out.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asked))
    if (stored := json.loads(path.read_bytes())) != asked and not options.tabulate:
        raise SystemExit(f"{options.out} was begun with {stored}; choose another --out")
    return stored


def seconds_spent(out):
    if not (out / run_store.NAME).exists():
        return 0
    with run_store.opened(out / run_store.NAME) as store:
        return (store.fact("seconds") or [0])[0]


def finished(target, out, options):
    """Return a folder's summary, after running `infer` if need be; None if there is none."""
    if not (out / "summary.json").exists():
        if options.tabulate:
            return None
        print(f"Running {out.name}", file=sys.stderr, flush=True)
        files, inputs = inputs_of(target)
        chosen = {"inputs": inputs, "seed": options.seed, "threads": options.threads}
        with TemporaryDirectory() as scratch:  # Compiling must not count against the limit.
            ensemblage.infer(files, scratch, max_time=NO_TIME, **chosen)
        left = max(options.max_time - seconds_spent(out), NO_TIME)
        ensemblage.infer(files, out, max_time=left, **chosen)
    return json.loads((out / "summary.json").read_bytes())


def in_time(summary, options):
    return summary["converged"] and summary["wall_seconds"] <= options.max_time


def accuracy_row(target, options, scorer):
    out = options.out / target["name"]
    if not (summary := finished(target, out, options)):
        return None
    row = {name: summary[name] for name in ("cpu_seconds", "wall_seconds")}
    row["converged"] = in_time(summary, options)
    row |= {name: summary[name] for name in ("rhat_max", "ess_min", "round_trips")}
    numbers, offset = geometry.well_defined(summary), target["nmr_offset"]
    row["residues"] = f"{len(numbers)}/{target['residues']}"
    ours, theirs = out / "ensemble.cif", next(target["folder"].glob("nmr_*"), None)
    for name, path, shift, most in (("ours", ours, 0, 1), ("deposited", theirs, offset, None)):
        figures = row[name] = dict.fromkeys(("error", "spread", "favoured", "clashes"), np.nan)
        if path:
            score = scorer.score(target["folder"], ours if path == ours else None)
            figures |= {"error": score["mean_to_reference"], "spread": score["precision"] or np.nan}
        if path and numbers and options.tools:
            found = geometry.measure(options.tools, path, {n + int(shift) for n in numbers}, most)
            figures |= {"favoured": found.favoured.mean(), "clashes": found.clashscore.mean()}
        figures["error/spread"] = figures["error"] / figures["spread"]
    row["ratio"] = row["ours"]["error"] / (row["deposited"]["error"] or np.nan)
    return row


def accuracy_table(rows):
    digits = {"error": 2, "spread": 2, "error/spread": 2, "favoured": 1, "clashes": 1}

    def cells(pick):
        pairs = [
            " / ".join(
                f"{pick(lambda row, s=side, n=name: row[s][n]):.{places}f}"
                for side in ("ours", "deposited")
            )
            for name, places in digits.items()
        ]
        times = [pick(lambda row, n=name: row[f"{n}_seconds"]) for name in ("cpu", "wall")]
        ratio = pick(lambda row: row["ratio"])
        return [pairs[0], f"{ratio:.2f}", *pairs[1:], *(f"{each:.0f}" for each in times)]

    head = ["Target", "Mean to crystal", "Ratio", "Spread", "Error/spread", "Favoured %"]
    head += ["Clashscore", "CPU s", "Wall s", "Converged", "R-hat", "ESS", "Trips", "Well defined"]
    table = [head]
    for name, row in rows.items():
        mixing = [f"{row['rhat_max'] or np.inf:.3f}", f"{row['ess_min']:.0f}", row["round_trips"]]
        figures = cells(lambda get, row=row: get(row))
        table.append([name, *figures, _yes(row["converged"]), *mixing, row["residues"]])
    medians = cells(lambda get: np.nanmedian([get(row) for row in rows.values()]))
    # Two medians of the error may be of different proteins; only their ratios can be compared.
    return [*table, ["Median", "", *medians[1:], *[""] * 5]]


def paired_ratio(rows):
    ratios = np.array(
        [row["ratio"] for row in rows.values() if np.isfinite(row.get("ratio", np.nan))]
    )
    if not ratios.size:
        return ""
    return (
        "Distance of our mean from the crystal, over that of the deposited mean: median paired "
        f"ratio {np.median(ratios):.2f} (from {ratios.min():.2f} to {ratios.max():.2f}; ours is "
        f"closer for {(ratios < 1).sum()} of {len(ratios)}), unconverged runs included.\n"
    )


def reassigned_row(target, options, scorer):
    clean, out = options.out / target["name"], options.out / f"{target['name']}-reassigned"
    if not finished(target, clean, options):
        return None
    # The restraints are changed after reading, so that all else is interpreted as before.
    prepared = prepare(*inputs_of(target))
    problem, changed = wrong_noes.reassign(prepared.problem, options.seed)
    altered = replace(prepared, problem=problem)
    with patch("ensemblage.workflows.infer.prepare_bonded", lambda *_: altered):
        summary = finished(target, out, options)
    if not summary:
        return None
    with (out / goodness.FILE).open(encoding="utf-8-sig", newline="") as file:
        chances = [float(row["outlier_probability"] or "nan") for row in csv.DictReader(file)]
    flagged, untouched = np.array(chances) > goodness.OUTLIER_ABOVE, np.isfinite(chances) & ~changed
    structure = gemmi.read_structure(str(clean / "ensemble.cif"))
    models = np.array([[site.atom.pos.tolist() for site in model.all()] for model in structure])
    ordered = geometry.numbers_in(target["ordered"].split(","))
    impossible = changed & wrong_noes.impossible(problem, models, ordered)
    (before, crystal), (after, _) = (
        scorer.load(target["folder"], each / "mean.cif") for each in (clean, out)
    )
    return {
        "converged": in_time(summary, options),
        "shift": scorer.rmsd(after[0], before[0]),
        "errors": [scorer.rmsd(each[0], crystal) for each in (before, after)],
        "reassigned": int(changed.sum()),
        "impossible": [int(flagged[impossible].sum()), int(impossible.sum())],
        "untouched": [int(flagged[untouched].sum()), int(untouched.sum())],
    }


def reassigned_table(rows):
    def share(part, whole):
        return f"{part}/{whole} ({part / (whole or np.nan):.1%})"

    head = ["Target", "Reassigned", "Shift of the mean", "Mean to crystal", "Impossible, flagged"]
    table = [[*head, "Untouched, flagged", "Converged"]]
    for name, row in rows.items():
        moved = [f"{row['shift']:.2f}", "{:.2f} → {:.2f}".format(*row["errors"])]
        flags = [share(*row["impossible"]), share(*row["untouched"])]
        table.append([name, row["reassigned"], *moved, *flags, _yes(row["converged"])])
    return table


def _yes(flag):
    return "yes" if flag else "no"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=lambda text: Path(text).resolve())
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--targets", nargs="+", help="by default, those marked `suite`")
    parser.add_argument("--max-time", type=float, default=InferArguments.max_time)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--tabulate", action="store_true", help="run nothing")
    parser.add_argument("--reassign", action="store_true", help="test with wrong NOEs instead")
    parser.add_argument("--no-geometry", action="store_true")
    geometry.add_tool_options(parser)
    options = parser.parse_args()
    options.threads = choose_threads(options.threads)
    wanted = not (options.no_geometry or options.reassign)
    options.tools = geometry.find_tools(options) if wanted else None
    sys.path.insert(0, str(options.shared / "tools"))
    import accuracy

    folder = options.shared / "data/nmr"
    with (folder / "targets.tsv").open() as table:
        targets = {row["name"]: row for row in csv.DictReader(table, delimiter="\t")}
    names = options.targets or [name for name, row in targets.items() if row["suite"] == "yes"]
    if unknown := set(names) - set(targets):
        parser.error(f"targets.tsv has no {', '.join(sorted(unknown))}")
    vars(options).update(conditions(options))
    measure, tabulate, stem = accuracy_row, accuracy_table, "suite"
    if options.reassign:
        measure, tabulate, stem = reassigned_row, reassigned_table, "reassigned"
    rows = {
        name: row
        for name in names
        if (row := measure(targets[name] | {"folder": folder / name}, options, accuracy))
    }
    if not rows:
        raise SystemExit(f"{options.out} holds no finished run")
    head, *body = tabulate(rows)
    text = "".join(
        f"| {' | '.join(map(str, line))} |\n" for line in (head, ["---"] * len(head), *body)
    )
    converged = sum(row["converged"] for row in rows.values())
    text += f"\n{paired_ratio(rows)}Converged within {options.max_time:g} s of wall time: "
    text += f"{converged} of {len(rows)}. Threads: {options.threads}. Seed: {options.seed}.\n"
    text += f"{options.processor}.\n"
    if missing := [name for name in names if name not in rows]:
        text += f"Not run: {', '.join(missing)}.\n"
    (options.out / f"{stem}.md").write_text(text, encoding="utf-8")
    print(text, end="")


if __name__ == "__main__":
    main()
