"""Run every example of the manual, each page in a folder of its own and from top to bottom.

The tutorials run as they are written. Elsewhere calculations are cut short and most write no
report, which changes none of the calls.
"""

import doctest
import inspect
import json
import re
import shlex
import shutil
import textwrap
from pathlib import Path

import pytest
from jobs import NO_TIME
from reports import Parsed

import ensemblage
from ensemblage.cli.main import NOT_CONVERGED, app, main
from ensemblage.restraints.project import read_project
from ensemblage.workflows.fetch import Download

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = ("tutorial-nmr.md", "tutorial-integrative.md")
FOR_CLUSTERS = "clusters.md"
FUNCTIONS = dict(inspect.getmembers(ensemblage, inspect.isfunction))

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```|(?<=\n\n)((?:    [^\n]*\n)+)", re.MULTILINE | re.DOTALL)
_SHORT = {
    "infer": {"max_time": NO_TIME},
    "anneal": {"models": 3, "keep": 3, "effort": 0.1},
    "cross_validate": {"folds": 2, "models": 1, "weights": [8, 32, 128], "effort": 0.1},
    "dock": {"models": 100, "iterations": 300, "angle_step": 45.0, "grid_step": 4.0},
    "assess": {"thin": 1},  # The toy runs are too short to thin.
    "export": {"unconverged": True},
}
_THREADED = ("infer", "anneal", "cross_validate", "kalman", "dock", "assess", "select")
_GIVEN = {"pairs": [("restraints.nef", "crystal.pdb"), ("other.nef", "crystal.pdb")]}


def blocks(page):
    """Return the language and the text of each block of code. Indented ones count as shell."""
    return [
        ("sh", textwrap.dedent(indented)) if indented else (language, text)
        for language, text, indented in _BLOCK.findall(page.read_text("utf-8"))
    ]


def commands(page):
    shell = "".join(
        text for language, text in blocks(page) if language in ("sh", "console", "bash")
    )
    return shell.replace("\\\n", " ").splitlines()


def overrule(monkeypatch, name, options):
    function = getattr(ensemblage, name)
    monkeypatch.setattr(
        ensemblage, name, lambda *given, **named: function(*given, **named | options)
    )


def run_shell(text, *, exactly):
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("ensemblage ") and not line.startswith("ensemblage fetch"):
            wanted = NOT_CONVERGED if line.endswith("# exits with 3") else 0
            words = shlex.split(line, comments=True)[1:]
            if "--out" in words and not exactly:  # Alternatives may name the same folder.
                shutil.rmtree(words[words.index("--out") + 1], ignore_errors=True)
            status = main(words)
            assert status in ((wanted,) if exactly else (0, NOT_CONVERGED)), line


def run_page(page, monkeypatch, *, exactly):
    names = {"ensemblage": ensemblage, **_GIVEN}
    for language, text in blocks(page):
        if language in ("sh", "console", "bash"):
            run_shell(text, exactly=exactly)
        elif language == "toml":
            Path("project.toml").write_text(text, "utf-8")
            read_project(Path("project.toml"))
        elif language == "python":
            with monkeypatch.context() as inside:
                if "ihm.reader" in text:  # It is run among the exported files.
                    inside.chdir("assessed/export")
                exec(compile(text, page.name, "exec"), names)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    for name in _THREADED:
        overrule(monkeypatch, name, {"threads": 1})


def test_the_nmr_tutorial(clone, inferred, monkeypatch, capsys):
    shutil.copytree(inferred, "hairpin")
    run_page(ROOT / "docs" / TUTORIALS[0], monkeypatch, exactly=True)
    wrong = "hairpin.upl, line 168: 44 THR HA – 48 ALA H"
    assert (
        "Probable outliers: 1 of 167" in (printed := capsys.readouterr().out) and wrong in printed
    )
    assert f"The most probable is {wrong}" in Parsed(Path("hairpin")).text
    assert "of 166 NOEs" in printed
    names = {path.name for path in Path("hairpin/export").iterdir()}
    assert {"coordinates.cif", "nmr_data.nef", "view.pml"} <= names


def test_the_integrative_tutorial(clone, monkeypatch):
    run_page(ROOT / "docs" / TUTORIALS[1], monkeypatch, exactly=True)
    docked, fine, final = (
        json.loads(Path(name, "summary.json").read_bytes())
        for name in ("docked", "assessed", "final")
    )
    assert docked["sampling_precision"] == pytest.approx(final["sampling_precision"])
    assert len(fine["clusters"]) > len(final["clusters"]) == 1
    assert Path("final/export/ensemble.cif").is_file() and Path("final/export/notes.txt").is_file()


def has_examples(page):
    code = any(language in ("python", "toml") for language, _ in blocks(page))
    return code or any(line.startswith("ensemblage ") for line in commands(page))


def named(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if has_examples(page) and page.name not in (*TUTORIALS, FOR_CLUSTERS)],
    ids=named,
)
def test_the_examples_run(page, clone, own_files, monkeypatch, request):
    code = "".join(text for _, text in blocks(page))
    shutil.copytree(own_files, ".", dirs_exist_ok=True)
    if re.search("rmf3|modeling", code):
        shutil.copytree(request.getfixturevalue("imp_files"), ".", dirs_exist_ok=True)
    for name, made in (("result", "inferred"), ("hairpin", "inferred"), ("assessed", "assessed")):
        if re.search(f'export {name}|"{name}"', code) and f"--out {name}" not in code:
            shutil.copytree(request.getfixturevalue(made), name)
    for case in set(re.findall(r"(\w+)\.xlinks", code)):
        for path in (request.getfixturevalue("data") / "docking" / case).iterdir():
            Path(path.name).symlink_to(path)
    if "proteins.fasta" in code:
        Path("proteins.fasta").write_text(">Rpb1\nMVGQQMVGQQMVGQQMVGQQ\n")
    for name, options in _SHORT.items():
        overrule(monkeypatch, name, options)
    if "ensemblage.plot" not in code:
        monkeypatch.setattr("ensemblage.report.writing.write_report", lambda *_: None)
    run_page(page, monkeypatch, exactly=False)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_help_describes_every_parameter_and_its_example_runs(
    name, clone, own_files, monkeypatch, request
):
    function = FUNCTIONS[name]
    described = re.findall(r"^(\w+)\n    \S", inspect.getdoc(function), re.MULTILINE)
    assert described == list(inspect.signature(function).parameters)
    examples = doctest.DocTestParser().get_examples(inspect.getdoc(function))
    code = "".join(each.source for each in examples)
    assert f"ensemblage.{name}(" in code

    shutil.copytree(own_files, ".", dirs_exist_ok=True)
    if '"modeling"' in code:
        shutil.copytree(request.getfixturevalue("imp_files"), ".", dirs_exist_ok=True)
    if '"hairpin"' in code:
        shutil.copytree(request.getfixturevalue("inferred"), "hairpin")
    for command, options in _SHORT.items():
        overrule(monkeypatch, command, options)
    monkeypatch.setattr("ensemblage.report.writing.write_report", lambda *_: None)
    entry = Download("1d3z", Path("restraints.nef"), Path("model.pdb"))
    monkeypatch.setattr("ensemblage.workflows.fetch._fetch", lambda *_: entry)  # No network.
    exec(compile(code, name, "exec"), {"ensemblage": ensemblage})


def test_what_cannot_run_here_is_at_least_well_formed():
    """Downloads, jobs for a cluster, benchmarks and make."""
    targets, checked = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE), 0
    for line in (line for page in PAGES for line in commands(page)):
        if found := re.search(r"(?:^|(?:mpiexec|srun) .*?\b)ensemblage (.*)", line):
            app.parse_args(shlex.split(found[1], comments=True), exit_on_error=False)
        elif found := re.match(r"python -m ((?:benchmarks|parameters)\S+)", line):
            assert (ROOT / f"{found[1].replace('.', '/')}.py").is_file(), line
        elif found := re.match(r"make (\w+)", line):
            assert found[1] in targets, line
        checked += bool(found)
    assert checked > 40
    for page in PAGES:
        for text in (text for language, text in blocks(page) if language == "python"):
            compile(text, page.name, "exec")
