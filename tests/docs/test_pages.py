"""The references match the code, and the pages match each other."""

import re
import runpy
from pathlib import Path

import pytest

from ensemblage.cli.main import COMMANDS, app, main

ROOT = Path(__file__).parents[2]
PAGES = {
    path: path.read_text("utf-8")
    for path in (ROOT / "README.md", ROOT / "examples/README.md", *ROOT.glob("docs/*.md"))
}
REFERENCE = PAGES[ROOT / "docs/commands.md"]
OF_OTHER_PROGRAMS = ("benchmarks.md", "calibration.md", "clusters.md")  # Scripts, and Slurm.
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def anchors(text):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_references_are_those_of_the_code():
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert PAGES[ROOT / "docs" / name] == text, "run `python docs/generate.py`"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_has_every_option_that_help_prints(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert main([command, "--help"]) == 0
    printed = set(re.findall(r"^│[ *]{1,4}(--[a-z-]+)", capsys.readouterr().out, re.MULTILINE))
    section = REFERENCE.split(f"## {command}\n")[1].split("\n## ")[0]
    if "#reading-the-files" in section:
        section += REFERENCE.split("## Reading the files")[1]
    assert printed == set(re.findall(r"^\| `(--[a-z-]+)", section, re.MULTILINE))


def test_the_options_that_pages_name_exist():
    collections = (app[name].assemble_argument_collection() for name in COMMANDS)
    known = {name for each in collections for argument in each for name in argument.names}
    for path, text in PAGES.items():
        for code in re.findall(r"`([^`\n]+)`", text):
            if code.startswith(("--", "ensemblage ", *(f"{name} --" for name in COMMANDS))):
                unknown = set(OPTION.findall(code)) - known - {"--help", "--version"}
                assert not unknown or path.name in OF_OTHER_PROGRAMS, path.name


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"\s]+)', text):
            file, _, anchor = target.partition("#")
            found = (path.parent / file).resolve() if file else path
            assert found.exists(), f"{path.name}: {target}"
            assert not anchor or anchor in anchors(PAGES[found]), f"{path.name}: {target}"


def test_the_readme_lists_every_page():
    manual = PAGES[ROOT / "README.md"].split("## Manual")[1]
    assert set(re.findall(r"\(docs/([\w-]+\.md)", manual)) == {
        p.name for p in ROOT.glob("docs/*.md")
    }
