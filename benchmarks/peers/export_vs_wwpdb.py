"""Put deposition sets through the wwPDB's own checks, and compare its violation counts with ours.

    python -m benchmarks.peers.export_vs_wwpdb RESULT...

Export each result first, with shifts, by default. Run this with a Python that has
wwpdb-utils-nmr; it does not import ensemblage. The exit status is 1 if a count differs.
"""

import argparse
import json
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from wwpdb.utils.nmr.NmrDpUtility import NmrDpUtility
from wwpdb.utils.nmr.NmrVrptUtility import NmrVrptUtility

COORDINATES, DATA, STAR, LOG = "coordinates.cif", "nmr_data.nef", "converted.str", "check.json"
# As the utility's README gives them for a deposition.
FLAGS = ("nonblk_anomalous_cs", "nonblk_bad_nterm", "resolve_conflict", "check_mandatory_tag")


def check_and_convert():
    utility = NmrDpUtility()
    utility.setSource(DATA)
    utility.addInput(name="coordinate_file_path", value=COORDINATES, type="file")
    for flag in FLAGS:
        utility.addInput(name=flag, value=True, type="param")
    utility.setLog(LOG)
    utility.op("nmr-nef-consistency-check")
    utility.addInput(name="report_file_path", value=LOG, type="file")
    utility.setLog("convert.json")
    utility.setDestination("next.nef")
    utility.addOutput(name="nmr-star_file_path", value=STAR, type="file")
    utility.addOutput(name="report_file_path", value="star.json", type="file")
    utility.op("nmr-nef2str-deposit")
    return json.loads(Path(LOG).read_bytes())


def violations():
    utility = NmrVrptUtility()
    utility.addInput(name="coordinate_file_path", value=COORDINATES, type="file")
    utility.addInput(name="nmr_str_file_path", value=STAR, type="file")
    return utility.op("nmr-restraint-validation")


def compare(result):
    summary = json.loads((result / "summary.json").read_bytes())
    ours = summary["violations"]
    with TemporaryDirectory() as scratch:
        for name in (COORDINATES, DATA):
            shutil.copy(result / "export" / name, scratch)
        with chdir(scratch):
            report = check_and_convert()
            theirs = violations() if Path(STAR).exists() else None
    print(f"{result}: {report['information']['status']}")
    for level in ("error", "warning"):
        for kind, found in (report[level] or {}).items():
            if isinstance(found, list):
                print(f"  {level} {kind} ({len(found)}): {str(found[0]['description'])[:250]}")
    if not theirs:
        return False
    agree = True
    for kind, key in (("distance", "distance"), ("dihedral", "angle")):
        if kind in ours:
            bins = [whole for whole, _ in theirs[f"residual_{key}_violation"].values()]
            counts = [(count or 0) / summary["models"] for _, _, count, _ in bins]
            largest = max(largest or 0 for _, largest, _, _ in bins)
            show(f"{kind}, ours ", ours[kind]["per_model"], ours[kind]["largest"])
            show(f"{kind}, wwPDB", counts, largest)
            agree &= counts == ours[kind]["per_model"]
    return agree


def show(name, counts, largest):
    print(f"  {name} {', '.join(f'{count:.2f}' for count in counts)}; largest {largest:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", nargs="+", type=Path)
    if other := [str(each) for each in parser.parse_args().results if not compare(each)]:
        raise SystemExit(f"The wwPDB does not confirm the counts of {', '.join(other)}.")
