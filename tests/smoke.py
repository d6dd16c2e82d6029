"""Run every command once, as installed beside this Python. It needs no tools for testing.

    python tests/smoke.py

A command fails on any other exit status than expected, on a warning, or on a missing file.
"""

import gzip
import pkgutil
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import ensemblage
from ensemblage.cli.main import COMMANDS

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
PMI_RUNS = EXAMPLES.parents[1] / "shared/data/ensembles/toy/modeling"
DONE, CUT_SHORT = (0,), (0, 3)
REPORT = "report.html"
SHORT = "--effort 0.2 --seed 1"
BODIES = "examples/docking/core.pdb examples/docking/partner.pdb"

# The command, its folder, the exit statuses that will do, and a file that it must write.
JOBS = [
    ("fetch 1abc --archive {archive}", "fetched", DONE, "summary.json"),
    ("check fetched --models examples/model.cif", "checked", DONE, REPORT),
    ("simulate examples/model.cif --seed 1", "simulated", DONE, "data.nef"),
    ("errors simulated/data.nef --models examples/model.cif", "errors", DONE, REPORT),
    ("infer examples/cyana --seed 1", "inferred", DONE, REPORT),
    ("export inferred --format all", "deposit", DONE, "nmr_data.nef"),
    ("check deposit/nmr_data.nef --models deposit/models.pdb", "rechecked", DONE, REPORT),
    ("assess inferred --seed 1", "draws", DONE, REPORT),
    ("anneal examples/cyana --models 32 --seed 1", "annealed", CUT_SHORT, REPORT),
    ("export annealed --unconverged", "bundle", CUT_SHORT, "coordinates.cif"),
    (f"cross-validate examples/cyana --folds 2 --models 2 {SHORT}", "weights", CUT_SHORT, REPORT),
    ("kalman examples/cyana --seed 1", "filtered", CUT_SHORT, REPORT),
    (
        f"dock {BODIES} --crosslinks examples/docking/crosslinks.csv --max-distance 15 --seed 1 "
        "--models 200 --iterations 600",
        "docked",
        CUT_SHORT,
        REPORT,
    ),
    ("export docked --format all --unconverged", "poses", CUT_SHORT, "ensemble.cif"),
    ("select modeling --max-distance 15", "selected", DONE, "A.npz"),
    ("assess selected --thin 1 --seed 1", "assessed", CUT_SHORT, REPORT),
    ("export assessed --format all --unconverged", "beads", CUT_SHORT, "ensemble.cif"),
]


class Archive(BaseHTTPRequestHandler):
    """Serves the example as the models and the NEF file of any entry."""

    def do_GET(self):
        name = {"cif.gz": "model.cif", "nef.gz": "simulated.nef"}.get(self.path[-6:])
        self.send_response(200 if name else 404)
        self.end_headers()
        self.wfile.write(gzip.compress((EXAMPLES / name).read_bytes()) if name else b"")

    def log_message(self, *arguments):
        pass


def passes(command, out, statuses, result, folder):
    program = Path(sys.executable).with_name("ensemblage")
    words = [program, *shlex.split(command), "--out", out]
    ended = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    good = ended.returncode in statuses and (folder / out / result).is_file()
    good &= "Warning: " not in ended.stderr
    print(f"{'ok' if good else 'FAILED'} ({ended.returncode}): {command}", flush=True)
    if not good:
        print(ended.stdout, ended.stderr)
    return good


def main():
    print(f"Python {sys.version}")
    assert {command.split()[0] for command, *_ in JOBS} == set(COMMANDS)
    for module in pkgutil.walk_packages(ensemblage.__path__, "ensemblage."):
        if module.name != "ensemblage.__main__":
            import_module(module.name)
    with TemporaryDirectory() as name, HTTPServer(("127.0.0.1", 0), Archive) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        folder, archive = Path(name), f"http://127.0.0.1:{server.server_port}"
        (folder / "examples").symlink_to(EXAMPLES)
        (folder / "modeling").symlink_to(PMI_RUNS)
        good = [passes(command.format(archive=archive), *rest, folder) for command, *rest in JOBS]
        server.shutdown()
    return 0 if all(good) else 1


if __name__ == "__main__":
    sys.exit(main())
