"""The coordinate file of a wwPDB deposition, in PDBx/mmCIF."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from biotite.structure import info
from biotite.structure.io import pdbx

from ensemblage.analysis.objections import warning
from ensemblage.datatypes.dihedral import FURTHER_CHI, angle_counts
from ensemblage.datatypes.distance import noe_sets
from ensemblage.exceptions import InputError
from ensemblage.formats.ihmcif.records import chain_id
from ensemblage.formats.ihmcif.spelling import plain_text
from ensemblage.formats.model_files import (
    Row,
    as_atoms,
    atom_site,
    categories,
    connections,
    write_cif,
)
from ensemblage.molecule.measure import dihedrals
from ensemblage.molecule.polymer_types import PolymerType
from ensemblage.molecule.polymers import polymers
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.results.run import Run

ENTRY = "UNNAMED"
"""What stands for an accession code until the wwPDB gives one."""

_LETTERS = {name: letter for letter, name in ONE_LETTER.items()}
_PROTOCOLS = {
    "infer": ("torsion angle dynamics", "evenly spaced draws from the posterior", "medoid"),
    "anneal": ("simulated annealing", "structures with the lowest energy", "lowest energy"),
}
_RANGE_ITEMS = {
    "intra-residue": "intraresidue",
    "sequential": "sequential",
    "medium": "medium_range",
    "long": "long_range",
    "inter-chain": "interentity",
}
_ANGLE_ITEMS = {"phi": ["φ"], "psi": ["ψ"], "chi": ["χ1", FURTHER_CHI], "other": ["ω", "other"]}


def write_entry(path: Path, run: Run, title: str | None) -> None:
    for chain in {".", "?"} & set(polymers(run.molecule)):  # In mmCIF, "no value".
        raise InputError(f"a deposition cannot have a chain named {chain}; use letters and digits")
    labels = _Labels(run)
    label = "" if run.converged else f"{warning(run.summary).partition(':')[0]}: "
    title = plain_text(label + (title or "Solution NMR structure"))
    title = " " * (title in (".", "?") or title.startswith("_")) + title  # A space earns quotes.
    tables: dict[str, Sequence[Row]] = {"entry": [{"id": ENTRY}]}
    tables["struct"] = [{"entry_id": ENTRY, "title": title}]
    tables["exptl"] = [{"entry_id": ENTRY, "method": "SOLUTION NMR"}]
    sites = labels.atom_site()
    tables |= _experiment(run) | labels.entities() | connections(run.molecule, run.models[0], sites)
    tables["struct_mon_prot_cis"] = list(labels.cis_peptides())
    tables["atom_type"] = [{"symbol": each} for each in sorted(set(run.molecule.elements))]
    block = pdbx.CIFBlock(categories(tables) | {"atom_site": sites})
    write_cif(path, pdbx.CIFFile({ENTRY: block}))


def _experiment(run: Run) -> dict[str, Sequence[Row]]:
    summary, entry = run.summary, {"entry_id": ENTRY}
    method, selection, representative = _PROTOCOLS[run.command]
    calculated = len(run) if run.command == "infer" else summary["acceptance"]["chains"]
    noes, angles = noe_sets(summary["datasets"]), angle_counts(run.problem)
    counts = {"NOE_constraints_total": sum(row["count"] for row in noes)}
    for key, item in _RANGE_ITEMS.items():
        counts[f"NOE_{item}_total_count"] = sum(row["ranges"][key] for row in noes)
    for item, name in (("hydrogen_bond", "hydrogen bonds"), ("disulfide_bond", "disulfides")):
        sizes = (row["count"] for row in summary["datasets"] if row["name"] == name)
        counts[f"{item}_constraints_total_count"] = sum(sizes)
    for item, names in _ANGLE_ITEMS.items():
        counts[f"protein_{item}_angle_constraints_total_count"] = sum(angles[n] for n in names)
    ensemble = {
        "conformers_calculated_total_number": calculated,
        "conformers_submitted_total_number": len(run.models),
        "conformer_selection_criteria": selection,
    }
    refinement = {"method": method, "details": plain_text(summary["methods"])}
    program = {"name": "ensemblage", "version": summary["version"], "authors": "?"}
    return {
        "pdbx_nmr_ensemble": [entry | ensemble],
        "pdbx_nmr_representative": [
            entry | {"conformer_id": 1, "selection_criteria": representative}
        ],
        "pdbx_nmr_refine": [entry | refinement | {"software_ordinal": 2}],
        "pdbx_nmr_software": [
            {"ordinal": ordinal, "classification": use} | program
            for ordinal, use in enumerate(("structure calculation", "refinement"), 1)
        ],
        "pdbx_nmr_constraints": [entry | counts],
    }


def _component(name: str, item: str) -> str:
    found = info.get_from_ccd("chem_comp", name, item)
    return "?" if found is None else str(found.as_item())


class _Labels:
    """The archive's own numbering of entities, chains and residues, beside the user's."""

    def __init__(self, run: Run) -> None:
        self.run, self.molecule = run, run.molecule
        self.residues = residues = run.molecule.residues
        ions = [[index] for index, each in enumerate(residues) if each.is_ion]
        self.members: dict[tuple[str, ...], list[list[int]]] = {}
        self.entity, self.asym, self.place = (np.full(len(residues), ".", object) for _ in range(3))
        for number, chain in enumerate([*polymers(run.molecule).values(), *ions]):
            sequence = tuple(residues[index].name for index in chain)
            self.members.setdefault(sequence, []).append(chain)
            self.entity[chain] = list(self.members).index(sequence) + 1
            self.asym[chain] = chain_id(number)
            if residues[chain[0]].polymer:
                self.place[chain] = range(1, len(chain) + 1)

    def entities(self) -> dict[str, Sequence[Row]]:
        names = ("entity", "entity_poly", "entity_poly_seq", "pdbx_entity_nonpoly", "struct_asym")
        tables: dict[str, list[Row]] = {name: [] for name in names}
        tables |= {"pdbx_poly_seq_scheme": [], "pdbx_nonpoly_scheme": []}
        for entity, (sequence, chains) in enumerate(self.members.items(), 1):
            polymer, owner = self.residues[chains[0][0]].polymer, {"entity_id": entity}
            ion = polymer is None
            title = _component(sequence[0], "name") if ion else "?"
            tables["entity"].append(
                {"id": entity, "type": "non-polymer" if ion else "polymer"}
                | {"pdbx_description": title, "pdbx_number_of_molecules": len(chains)}
            )
            tables["struct_asym"] += [{"id": self.asym[chain[0]]} | owner for chain in chains]
            scheme = tables["pdbx_nonpoly_scheme" if ion else "pdbx_poly_seq_scheme"]
            scheme += [self._scheme(index, ion) for chain in chains for index in chain]
            if polymer is None:
                tables["pdbx_entity_nonpoly"].append(
                    owner | {"name": title, "comp_id": sequence[0]}
                )
                continue
            tables["entity_poly"].append(owner | self._polymer(polymer, sequence, chains))
            tables["entity_poly_seq"] += [
                owner | {"num": place, "mon_id": name, "hetero": "n"}
                for place, name in enumerate(sequence, 1)
            ]
        tables["chem_comp"] = [
            {"id": name} | {item: _component(name, item) for item in ("type", "name", "formula")}
            for name in sorted({residue.name for residue in self.residues})
        ]
        return dict(tables)

    def _polymer(
        self, polymer: PolymerType, sequence: tuple[str, ...], chains: list[list[int]]
    ) -> Row:
        parents = [self.molecule.parents[index] for index in chains[0]]
        chiral = [i for i in chains[0] if self.molecule.parents[i] not in (None, "GLY")]
        mirrored = bool(chiral) and all(self.molecule.mirrored[index] for index in chiral)
        return {
            "type": polymer.name.replace("(L)", "(D)") if mirrored else polymer.name,
            "nstd_linkage": "no",
            "nstd_monomer": "no" if set(sequence) <= _LETTERS.keys() else "yes",
            "pdbx_seq_one_letter_code": "".join(_LETTERS.get(n, f"({n})") for n in sequence),
            "pdbx_seq_one_letter_code_can": "".join(_LETTERS.get(n or "", "X") for n in parents),
            "pdbx_strand_id": ",".join(self.residues[chain[0]].chain for chain in chains),
        }

    def _scheme(self, index: int, ion: bool) -> Row:
        residue, place = self.residues[index], self.place[index]
        row = {"asym_id": self.asym[index], "entity_id": self.entity[index]}
        row |= {"ndb_seq_num": 1} if ion else {"seq_id": place, "ndb_seq_num": place, "hetero": "n"}
        row |= dict.fromkeys(("mon_id", "pdb_mon_id", "auth_mon_id"), residue.name)
        row |= dict.fromkeys(("pdb_seq_num", "auth_seq_num"), residue.number)
        return row | {"pdb_strand_id": residue.chain, "pdb_ins_code": residue.insertion or "."}

    def _identity(self, index: int, form: str) -> Row:
        residue = self.residues[index]
        values = {"label_asym": self.asym[index], "label_seq": self.place[index]}
        values |= {"label_comp": residue.name, "auth_comp": residue.name}
        values |= {"auth_asym": residue.chain, "auth_seq": residue.number}
        return {form.format(f"{item}_id"): value for item, value in values.items()}

    def cis_peptides(self) -> Iterator[Row]:
        omegas = [
            self.molecule.torsions[i].atoms for i in self.molecule.torsions_of_kind("peptide")
        ]
        angles = np.degrees(dihedrals(self.run.models, omegas))
        for number, (model, bond) in enumerate(np.argwhere(abs(angles) < 90), 1):
            first, second = self.molecule.residue_of[list(omegas[bond][1:3])]
            yield (
                {"pdbx_id": number, "label_alt_id": "."}
                | self._identity(first, "{}")
                | self._identity(second, "pdbx_{}_2")
                | {"pdbx_PDB_ins_code": self.residues[first].insertion or "?"}
                | {"pdbx_PDB_ins_code_2": self.residues[second].insertion or "?"}
                | {
                    "pdbx_PDB_model_num": model + 1,
                    "pdbx_omega_angle": f"{angles[model, bond]:.2f}",
                }
            )

    def atom_site(self) -> pdbx.CIFCategory:
        columns = {"entity": self.entity, "asym": self.asym, "seq": self.place}
        owners = self.molecule.residue_of
        labels = {f"label_{item}_id": each.astype(str)[owners] for item, each in columns.items()}
        return atom_site(as_atoms(self.molecule, self.run.models, self.run.spread), **labels)
