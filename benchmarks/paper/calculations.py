"""The calculations behind figures.py. Each is kept in the output folder, and made once."""

import csv
import json
import sys
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pynmrstar
from scipy import sparse
from scipy.spatial import KDTree

import ensemblage
from ensemblage.analysis.ensemble import superpose_ensemble
from ensemblage.analysis.model_mapping import read_onto
from ensemblage.exhaustiveness.superpose import rmsd, superpose, superpose_on_mean
from ensemblage.formats import run_store
from ensemblage.lanes.types import LANES
from ensemblage.model.build import build_posterior
from ensemblage.model.residue_priors import _backbone_class
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import dihedrals
from ensemblage.restraints.options import InputOptions
from ensemblage.restraints.prepare import prepare
from ensemblage.runtime.output import checksums, plain, whole_file
from parameters.fit_torsion_densities import BACKBONE, read_grid

SEED = 1
FOLDS = 10
SPARSE_COUNT = 150
"""As many distances as the paper had for SH3."""
FAVOURED = 0.02
"""The contour that holds 98% of the Top8000 residues."""
VAN_DER_WAALS = {"C": 1.7, "N": 1.55, "O": 1.52, "S": 1.8, "H": 1.2}
"""Å (Bondi 1964), and so not the radii of our prior."""
CLASH = 0.4
"""Å of overlap, as in MolProbity."""


@dataclass(frozen=True)
class Protein:
    """Restraints, and the crystal structure to score them against."""

    label: str
    folder: Path
    files: tuple[Path, ...]
    inputs: InputOptions

    @property
    def crystal(self):
        return next(self.folder.glob("xray_*"))

    @cached_property
    def problem(self):
        return prepare(self.files, self.inputs).problem

    @cached_property
    def reference(self):
        return read_onto(self.problem.molecule, self.crystal).coordinates[0]

    @cached_property
    def core(self):
        """N, CA and C of the residues that targets.tsv calls ordered."""
        with (self.folder.parent / "targets.tsv").open() as table:
            rows = {row["name"]: row for row in csv.DictReader(table, delimiter="\t")}
        spans = [map(int, span.split("-")) for span in rows[self.folder.name]["ordered"].split(",")]
        ordered = [number for low, high in spans for number in range(low, high + 1)]
        molecule = self.problem.molecule
        numbers = np.array([residue.number for residue in molecule.residues])[molecule.residue_of]
        backbone = np.isin(molecule.atom_names, ("N", "CA", "C"))
        return backbone & np.isin(numbers, ordered) & np.isfinite(self.reference[:, 0])

    def superposed(self, models):
        """Put models, and their mean, in the frame of the crystal."""
        _, mean = superpose_on_mean(models, subset=self.core)
        mean = superpose(mean[None], self.reference, subset=self.core)[0]
        return superpose(models, mean, subset=self.core), mean

    def accuracy(self, models):
        """Backbone RMSDs in Å: per model to the crystal and to the mean, and between those two."""
        moved, mean = self.superposed(models)
        on_crystal = superpose(models, self.reference, subset=self.core)
        return {
            "to_crystal": rmsd(on_crystal, self.reference, subset=self.core),
            "to_mean": rmsd(moved, mean, subset=self.core),
            "mean_to_crystal": rmsd(mean, self.reference, subset=self.core),
        }

    def uncertainty(self, mean, variances):
        """Describe a mean (atoms, 3) and each atom's mean square distance from it."""
        molecule = self.problem.molecule
        carbons = np.array(molecule.atom_names) == "CA"
        heavy = np.isin(molecule.residue_of, molecule.residue_of[self.core])
        heavy &= np.array(molecule.elements) != "H"
        mean = superpose(mean[None], self.reference, subset=self.core)[0]
        return {
            "trace": mean[carbons],
            "profile": np.sqrt(variances[carbons]),
            "crystal_profile": np.linalg.norm(mean - self.reference, axis=1)[carbons],
            "backbone": np.sqrt(variances[self.core].mean()),
            "heavy": np.sqrt(variances[heavy].mean()),
            "mean_to_crystal": rmsd(mean, self.reference, subset=self.core),
        }


@cache
def _ramachandran(folder, kind):
    _, percentiles = read_grid(folder / f"rama8000-{BACKBONE[kind][0]}.data.gz")
    return percentiles.reshape(round(len(percentiles) ** 0.5), -1)


def favoured_percent(molecule, models, folder):
    torsions = {(each.residue, each.name): each.atoms for each in molecule.torsions}
    favoured = []
    for index in range(len(molecule.residues)):
        if (index, "phi") in torsions and (index, "psi") in torsions:
            grid = _ramachandran(folder, _backbone_class(molecule, index))
            angles = dihedrals(models, [torsions[index, "phi"], torsions[index, "psi"]])
            cells = ((angles / (2 * np.pi) + 0.5) * len(grid)).astype(int) % len(grid)
            favoured.append(grid[tuple(cells.T)] > FAVOURED)
    return 100 * np.mean(favoured, axis=0)


def clashes_per_thousand(molecule, models):
    """Count overlaps between atoms over three bonds apart that cannot be in a hydrogen bond."""
    elements, count = np.array(molecule.elements), len(molecule.elements)
    bonded = sparse.csr_array((np.ones(len(molecule.bonds)), molecule.bonds.T), (count, count))
    bonded = bonded + bonded.T + sparse.eye_array(count)
    close = (bonded @ bonded @ bonded).toarray() > 0
    radii = np.array([VAN_DER_WAALS[element] for element in elements])
    polar = np.isin(elements, ("N", "O"))
    polar |= (elements == "H") & (bonded @ polar > 0)
    counts = []
    for model in models:
        first, second = KDTree(model).query_pairs(2 * radii.max(), output_type="ndarray").T
        overlap = (
            radii[first] + radii[second] - np.linalg.norm(model[first] - model[second], axis=1)
        )
        counts.append(
            np.sum((overlap > CLASH) & ~close[first, second] & ~(polar[first] & polar[second]))
        )
    return 1000 * np.array(counts) / count


def _edited_copy(source, target, edit):
    """Copy a NEF file, passing the rows of its distances, as dictionaries, through `edit`."""
    if not target.exists():
        entry = pynmrstar.Entry.from_file(str(source))
        (loop,) = entry.get_loops_by_category("_nef_distance_restraint")
        rows = edit([dict(zip(loop.tags, row, strict=True)) for row in loop.data])
        loop.data = [list(row.values()) for row in rows]
        entry.write_to_file(str(target))
    return target


def _thinned(rows):
    """Keep evenly spaced ones among the distances between different residues."""
    between = (r["restraint_id"] for r in rows if r["sequence_code_1"] != r["sequence_code_2"])
    numbers = list(dict.fromkeys(between))
    kept = {numbers[index * len(numbers) // SPARSE_COUNT] for index in range(SPARSE_COUNT)}
    return [row for row in rows if row["restraint_id"] in kept]


def _noisy(noise, rows):
    rng, shifts = np.random.default_rng(SEED), {}
    for row in rows:
        if row["restraint_id"] not in shifts:
            shifts[row["restraint_id"]] = noise * rng.uniform(-1, 1)
        target = float(row["target_value"]) + shifts[row["restraint_id"]]
        row |= {"target_value": f"{target:.2f}", "upper_limit": "."}
    return rows


class Study:
    """Everything that the figures and claims rest on."""

    def __init__(self, data, out, models, threads):
        self.data, self.out, self.models, self.threads = data, out, models, threads
        out.mkdir(parents=True, exist_ok=True)
        folder = data / "nmr/ubq_1d3z"
        self.ubiquitin = Protein("Ubiquitin", folder, (folder / "noe1444.nef",), InputOptions())
        self.sparse = self._variant("sparse", _thinned)
        # The other four give classes or converted limits, which are measurements only on request.
        (out / "targets.toml").write_text('[data."*"]\nmodel = "target"\n')
        self.proteins = [
            self._entry("HR3102A", "hr3102a_2krk", "2krk.mr.gz"),
            self._entry("MrR110B", "mrr110b_2k5v", "2k5v.mr.gz"),
            self._entry("SgR145", "sgr145_2kw5", "2kw5.nef.gz"),
            self._entry("GB1", "gb1", "noe.tbl"),
            self.ubiquitin,
        ]

    def _entry(self, label, name, file):
        folder, project = self.data / "nmr" / name, self.out / "targets.toml"
        sequence = None if ".nef" in file else folder / "sequence.seq"
        return Protein(
            label, folder, (folder / file,), InputOptions(sequence=sequence, project=project)
        )

    def _variant(self, name, edit):
        full = self.ubiquitin
        path = _edited_copy(full.files[0], self.out / f"ubiquitin_{name}.nef", edit)
        return Protein(f"Ubiquitin {name}", full.folder, (path,), full.inputs)

    def kept(self, name, calculate, *, renew=False):
        path = self.out / f"{name.replace(' ', '_').lower()}.json"
        if renew or not path.exists():
            print(f"Calculating {name}", file=sys.stderr)
            text = json.dumps(plain(calculate()))
            with whole_file(path) as scratch:
                scratch.write_text(text)
        return json.loads(path.read_text())

    def inferred(self, protein, max_time, folder=None):
        """Describe a result of `infer`: the one in `folder`, or else a new one."""

        def calculate():
            where = folder or self.out / f"infer_{protein.files[0].stem}"
            if not (where / "summary.json").exists():
                ensemblage.infer(
                    protein.files, where, max_time=max_time, seed=SEED, threads=self.threads
                )
            summary = json.loads((where / "summary.json").read_text())
            if summary["inputs"] != checksums(protein.files):
                raise SystemExit(f"{where} was not computed from {protein.files[0]}")
            with run_store.opened(where / run_store.NAME) as store:
                runs, span = range(len(summary["runs"])), store.fact("analysed")
                states = np.vstack([store.trace(run, *span).states for run in runs])
            settings = summary["settings"]
            posterior = build_posterior(protein.problem, settings["prior"], settings["errors"])
            draws = coordinates(posterior.tree, states[:: -(-len(states) // 1000)])
            return self._spread(protein, draws) | {
                "sigma": posterior.report(states.T)[0]["sigma"].round(5),
                "count": summary["datasets"][0]["count"],
                "converged": summary["converged"],
                "reasons": summary["reasons"],
            }

        return self.kept(f"infer {protein.label}", calculate, renew=folder is not None)

    def _spread(self, protein, models):
        ensemble = superpose_ensemble(protein.problem.molecule, models)
        return protein.uncertainty(ensemble.mean, ensemble.spread**2)

    def filtered(self, protein):
        def calculate():
            found = ensemblage.kalman(protein.files, seed=SEED, threads=self.threads)
            variances = np.trace(found.ellipsoids, axis1=1, axis2=2)
            return protein.uncertainty(found.mean, variances) | {
                "sigma": found.summary["datasets"][0]["sigma"]["mean"],
                "converged": found.converged,
                "between_starts": found.summary["backbone_rmsd_between_starts"],
            }

        return self.kept(f"kalman {protein.label}", calculate)

    @cached_property
    def errors(self):
        """Each protein's error distribution against its crystal. These take a second each."""
        return {
            each.label: ensemblage.error_distribution(
                each.files, models=each.crystal, inputs=each.inputs
            )
            for each in self.proteins
        }

    def pooled_without(self, protein):
        others = [each for each in self.proteins if each.folder != protein.folder]
        return ensemblage.pool_errors([self.errors[each.label] for each in others])

    def _potential(self, protein, name):
        """A fitted potential never comes from the protein that it is used on."""
        return self.pooled_without(protein).potential if name == "fitted" else name

    def _scores(self, protein, models):
        molecule = protein.problem.molecule
        return protein.accuracy(models) | {
            "favoured": favoured_percent(molecule, models, self.data / "top8000/rama"),
            "clashes": clashes_per_thousand(molecule, models),
        }

    def annealed(self, protein, potential, weighting="marginal", models=None):
        """Score the better half of the models; or of a given number, those kept by default."""
        count = models or self.models

        def calculate():
            found = ensemblage.anneal(
                protein.files,
                inputs=protein.inputs,
                models=count,
                keep=None if models else count // 2,
                potential=self._potential(protein, potential),
                weighting=weighting,
                seed=SEED,
                threads=self.threads,
            )
            kept = found.ensemble.models
            weight = next(row["weight"] for row in found.summary["datasets"] if "weight" in row)
            return self._scores(protein, kept) | self._spread(protein, kept) | {"weight": weight}

        return self.kept(f"anneal {protein.label} {potential} {weighting} {count}", calculate)

    def cross_validated(self, protein, potential, weights):
        per_fold = min(-(-self.models // FOLDS), LANES)

        def calculate():
            found = ensemblage.cross_validate(
                protein.files,
                weights=weights,
                folds=FOLDS,
                models=per_fold,
                potential=self._potential(protein, potential),
                seed=SEED,
                threads=self.threads,
            )
            scan = zip(found.summary["scan"], found.models, strict=True)
            rows = [row | self._scores(protein, models) for row, models in scan]
            return {key: found.summary[key] for key in ("elbow", "bayesian")} | {"scan": rows}

        name = f"cross-validate {protein.label} {potential} {len(weights)}x{per_fold}"
        return self.kept(name, calculate)

    def with_noise(self, noise):
        """Add uniform noise of ±`noise` Å, and calculate at the fitted potential's own weight."""
        protein = self._variant(f"noise_{noise:g}", partial(_noisy, noise))
        weight = 2 * self._potential(protein, "fitted").weight
        # A scan needs two weights, of which only the first is wanted.
        tested = self.cross_validated(protein, "fitted", [weight, 2 * weight])["scan"][0]
        return tested | self.annealed(protein, "fitted", "fixed")
