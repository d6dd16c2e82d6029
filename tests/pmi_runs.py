"""PMI runs for the tests, made by rewriting the two toy runs that IMP wrote."""

import ast
import shutil

import fastavro

DISTANCE = "CrossLinkingMassSpectrometryRestraint_Distance_|Chen|0.1|Rpb1|1|Rpb1|18|0|PSI|"


def copy_toy(data, folder):
    shutil.copytree(data / "ensembles/toy/modeling", folder, copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)
    return folder


def read_rows(path):
    """Read a stat file with Python's own parser."""
    header, *rows = map(ast.literal_eval, path.read_text().splitlines())
    return [{header[key]: value for key, value in row.items()} for row in rows]


def write_rows(path, rows, version=2, environment=""):
    if version == 2:
        header = {"STAT2HEADER": "STAT2HEADER", "STAT2HEADER_ENVIRON": environment}
        rows = [header | dict(enumerate(rows[0])), *(dict(enumerate(r.values())) for r in rows)]
    path.write_text("".join(f"{row} \n" for row in rows))


def rewrite_rmf(source, target, frames=None, rows=None):
    """Keep some frames, or put statistics on the root: static at first, then only changes."""
    with source.open("rb") as file:
        reader = fastavro.reader(file, return_record_name=True)
        schema, records = reader.writer_schema, list(reader)
    head, *rest = records
    own = [record for record in rest if "producer" not in record["info"][1]]
    own = own if frames is None else [own[frame] for frame in frames]
    if rows:
        head["info"][1]["categories"].append({"id": 99, "name": "stat"})
        for key, (name, first) in enumerate(rows[0].items(), 100):
            kind = {str: "string", int: "int", float: "float"}[type(first)]
            head["keys"].append({"id": key, "name": name, "category": 99, "type": kind.upper()})
            for record, row in zip([head, *own], [rows[0], *rows], strict=True):
                if record is head or row[name] != first:
                    values = [{"id": 0, "value": row[name]}]
                    record["data"][f"{kind}_data"].append({"key": key, "values": values})
    with target.open("wb") as file:
        fastavro.writer(file, schema, [head, *own], sync_interval=1)
