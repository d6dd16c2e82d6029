"""`fetch`, against a local server that is laid out like the archive."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import ensemblage
from ensemblage.cli.main import main
from ensemblage.exceptions import InputError
from ensemblage.formats.nmr.read import read_files

ROOT = "/pdb/data/structures/divided"
MODELS = f"{ROOT}/mmCIF/ab/1abc.cif.gz"
NEF = f"{ROOT}/nmr_data/ab/1abc_nmr-data.nef.gz"
ORIGINAL = f"{ROOT}/nmr_restraints/ab/1abc.mr.gz"
TABLE = gzip.compress(b"1 ALA HA 2 GLY H 3.25\n")


@pytest.fixture
def archive():
    """The server's address, and its files: bytes, or an HTTP status to answer with."""
    files = {MODELS: gzip.compress(b"data_1ABC\n"), ORIGINAL: TABLE}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = files.get(self.path, 404)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/pdb", files
        server.shutdown()


def test_the_command_downloads_a_folder_that_can_be_read(archive, tmp_path):
    for _ in range(2):
        assert main(["fetch", "1ABC", "--out", str(tmp_path), "--archive", archive[0]]) == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [each["name"] for each in summary["files"]] == ["1abc.mr.gz", "1abc.cif.gz"]
    assert read_files([tmp_path]).lists[0].restraints[0].upper == 3.25


def test_one_restraint_file_is_taken_and_nef_first(archive, tmp_path):
    address, files = archive
    files[NEF] = TABLE
    best = ensemblage.fetch("pdb_00001abc", tmp_path / "best", archive=address)
    assert best.restraints.name == "1abc_nmr-data.nef.gz"
    assert len(list((tmp_path / "best").iterdir())) == 3
    original = ensemblage.fetch("1abc", tmp_path / "mr", form="original", archive=address)
    assert original.restraints.name == "1abc.mr.gz"
    with pytest.raises(InputError, match="--overwrite"):
        ensemblage.fetch("1abc", tmp_path / "best", form="original", archive=address)


@pytest.mark.parametrize(
    ("path", "answer", "message"),
    [
        (MODELS, 404, "has no entry 1abc"),
        (MODELS, 503, "cannot download.*503"),
        (ORIGINAL, 404, "has no NMR restraints"),
        (NEF, 503, "cannot download.*503"),
        (ORIGINAL, TABLE[:-4], "1abc.mr.gz: the gzip file is truncated"),
        (ORIGINAL, b"<html>Sign in</html>", "other than a gzipped file"),
        (ORIGINAL, b"x" * 2000, "larger than the limit"),
    ],
    ids=["no entry", "busy", "no restraints", "server down", "truncated", "a page", "too large"],
)
def test_a_failure_leaves_nothing_behind(archive, tmp_path, monkeypatch, path, answer, message):
    monkeypatch.setattr("ensemblage.workflows.fetch.SIZE_LIMIT", 1000)
    archive[1][path] = answer
    with pytest.raises(InputError, match=message):
        ensemblage.fetch("1abc", tmp_path, archive=archive[0])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("pdb_id", ["", "abc", "1ab/c", "ubiquitin", "pdb_1abc", "00001abc"])
def test_only_pdb_ids_are_asked_for(archive, tmp_path, pdb_id):
    with pytest.raises(InputError, match="not a PDB ID"):
        ensemblage.fetch(pdb_id, tmp_path, archive=archive[0])


def in_the_new_layout(root, entry, group, endings=("_nmr-data.nef.gz",)):
    folder = f"{root}/data/entries/{group}/{entry}"
    files = {f"{folder}/experimental_data/{entry}{ending}": TABLE for ending in endings}
    return files | {f"{folder}/structures/{entry}.cif.gz": gzip.compress(b"data_new\n")}


@pytest.mark.parametrize("pdb_id", ["1abc", "PDB_00001ABC"])
@pytest.mark.parametrize("root", ["/wwpdb/pdb", "/pdb"])
@pytest.mark.parametrize("old", [404, 403, TABLE], ids=["gone", "forbidden", "stale"])
def test_the_same_command_gives_the_same_files_after_the_change(
    archive, tmp_path, pdb_id, root, old
):
    address, files = archive
    before = ensemblage.fetch(pdb_id, tmp_path, archive=address)
    files |= in_the_new_layout(root, "pdb_00001abc", "ab", [".mr.gz"]) | {MODELS: old}
    assert ensemblage.fetch(pdb_id, tmp_path, archive=address) == before
    assert gzip.decompress(before.models.read_bytes()) == b"data_new\n"
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["entry"], summary["extended_id"]) == ("1abc", "pdb_00001abc")
    assert all("/data/entries/ab/" in each["url"] for each in summary["files"])


def test_an_entry_with_only_an_extended_id(archive, tmp_path):
    address, files = archive
    files |= in_the_new_layout("/wwpdb/pdb", "pdb_1abc5678", "67")
    for root in (address, address.replace("/pdb", "/wwpdb/pdb/")):
        found = ensemblage.fetch("pdb_1abc5678", tmp_path, archive=root)
        assert found.restraints.name == "pdb_1abc5678_nmr-data.nef.gz"
    assert read_files([tmp_path]).lists[0].restraints[0].upper == 3.25
    with pytest.raises(InputError, match="has no entry pdb_10001abc"):  # which is not 1abc
        ensemblage.fetch("pdb_10001abc", tmp_path / "other", archive=address)


def test_a_server_may_forbid_the_layout_that_it_lacks(archive, tmp_path):
    archive[1].update(dict.fromkeys(in_the_new_layout("/wwpdb/pdb", "pdb_00001abc", "ab"), 403))
    assert ensemblage.fetch("1abc", tmp_path, archive=archive[0]).restraints.name == "1abc.mr.gz"


def test_the_beta_archive_stands_in_for_the_main_one_but_not_for_a_mirror(
    archive, tmp_path, monkeypatch
):
    address, files = archive
    files |= in_the_new_layout("/beta", "pdb_00002xyz", "xy")
    monkeypatch.setattr("ensemblage.workflows.fetch.BETA_ARCHIVE", address.replace("/pdb", "/beta"))
    with pytest.raises(InputError, match="has no entry"):
        ensemblage.fetch("2xyz", tmp_path, archive=address)
    monkeypatch.setattr("ensemblage.workflows.fetch.ARCHIVE", address)
    assert ensemblage.fetch("2xyz", tmp_path, archive=address).entry == "2xyz"
