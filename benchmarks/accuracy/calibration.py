"""Can the posterior's intervals be trusted? Two studies on data whose truth is known.

    python -m benchmarks.accuracy.calibration peptides --out FILE [--replicates N] [--iterations N]
    python -m benchmarks.accuracy.calibration proteins MODEL ... --out FILE [--replicates N]
        [--sigmas ...]

`peptides` is simulation-based calibration: structures and errors are drawn from the prior, so the
truth's rank among the posterior draws must be uniform. `proteins` simulates NOEs from given models,
and counts how often 90% intervals hold the truth. Each result is added to FILE as a line of JSON,
so a study can be stopped, enlarged, or tabulated with --replicates 0.
"""

import argparse
import json
import time
from dataclasses import replace
from functools import cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy import stats
from threadpoolctl import threadpool_limits

from ensemblage.calculation.posterior_summary import INTERVAL
from ensemblage.calculation.sampling_settings import Sampling
from ensemblage.exhaustiveness.convergence import diagnose
from ensemblage.exhaustiveness.superpose import rmsd, superpose, superpose_on_mean
from ensemblage.model import distances, outliers
from ensemblage.model.build import build_posterior
from ensemblage.model.observations import Problem
from ensemblage.model.posterior import Posterior
from ensemblage.molecule.build import build_molecule
from ensemblage.molecule.kinematics import coordinates
from ensemblage.molecule.measure import dihedrals, lengths
from ensemblage.molecule.molecule import Residue
from ensemblage.molecule.residue_names import ONE_LETTER
from ensemblage.sampling.run import BLOCK, WARM_UP, ReplicaExchangeRun
from ensemblage.simulation.truth import read_truth
from ensemblage.workflows.simulation import generators

DEFAULTS = Sampling(seed=0, runs=2)
BINS = 10
RANKED_DRAWS = 19
"""Few, because ranks are uniform only among draws that are nearly independent."""
PRIOR_THINNING = 40  # Iterations between the truths.
PRIORS = {
    "sigma": distances.SIGMA_RANGE,
    "gamma": distances.CALIBRATION_RANGE,
    "outlier_share": outliers.SHARE_RANGE,
    "outlier_sigma": outliers.WIDTH_RANGE,
}
"""Each is flat in its logarithm."""


def sample(posterior, iterations, rng):
    """Return the draws of one run after its warm-up. It starts from random chains."""
    run = ReplicaExchangeRun(posterior, DEFAULTS.replicas, DEFAULTS.tempering, rng)
    run.start(lambda: False)
    blocks = [run.advance().states for _ in range((WARM_UP + iterations) // BLOCK)]
    return np.vstack(blocks)[WARM_UP:]


def posterior_of(molecule, datasets):
    return build_posterior(Problem(molecule, tuple(datasets)), DEFAULTS.prior, DEFAULTS.errors)


def quantities(molecule, models):
    """Return families of (models, quantities). Angles are cut opposite their circular mean."""
    carbons = molecule.trace_atoms
    pairs = carbons[np.transpose(np.triu_indices(len(carbons), 2))]
    found = {"Cα distances": lengths(models, pairs)}
    for family, names in (("φ and ψ", ("phi", "psi")), ("χ", ("chi",))):
        atoms = [torsion.atoms for torsion in molecule.torsions if torsion.name.startswith(names)]
        turns = np.exp(1j * dihedrals(models, atoms))
        found[family] = np.angle(turns * turns.mean(axis=0).conj())
    return found


def rank_counts(values, rng):
    """Place the first row among the others, and count the ranks in twentieths."""
    values = values[:, np.isfinite(values[0])]
    ranks = ((values[1:] < values[0]).sum(axis=0) + rng.random(values.shape[1])) / len(values)
    return np.histogram(ranks, 2 * BINS, (0, 1))[0].tolist()


def trial(molecule, points, datasets, true, options, rng, most=None):
    """Infer a structure from scratch, and rank the truth among `most` of the draws."""
    began, posterior = time.process_time(), posterior_of(molecule, datasets)
    runs = np.array([sample(posterior, options.iterations, rng) for _ in range(options.runs)])
    states = np.concatenate(runs)
    models = np.concatenate([points[None], coordinates(posterior.tree, states)])
    families, reports = quantities(molecule, models), posterior.report(states.T)
    for name, value in true.items():
        families[name] = np.column_stack([np.append(value, report[name]) for report in reports])
    if most:  # A sampler that ignored the data would pass on everything but this.
        (data,) = datasets
        fits = [generators.summed_distances(each, data.pairs, data.starts) for each in models]
        families["misfit"] = np.log(fits / data.target).std(axis=1, keepdims=True)
    chosen = np.linspace(0, len(states), 1 + (most or len(states))).astype(int)
    carbons = molecule.trace_atoms
    trace = models[:, carbons[np.isfinite(points[carbons, 0])]]
    fitted, mean = superpose_on_mean(trace[1:])
    some = families["Cα distances"][1:, :: 1 + len(carbons) ** 2 // 200]
    return {
        "ranks": {name: rank_counts(values[chosen], rng) for name, values in families.items()},
        "restraints": sum(map(len, datasets)),
        "error": float(rmsd(superpose(mean[None], trace[0]), trace[0])[0]),
        "spread": float(rmsd(fitted, mean).mean()),
        "ess": float(np.median(diagnose(some.reshape(*runs.shape[:2], -1)).ess)),
        "true": true,
        "cpu": time.process_time() - began,
    }


def peptide_trials(options):
    """Yield each trial's group, its key, and a function that carries it out."""

    @cache
    def prior_draws(sequence):
        # The prior depends on which residues are restrained, so the list must come first.
        rng = np.random.default_rng([options.seed, *sequence.encode()])
        molecule = build_molecule(
            [Residue("A", number, ONE_LETTER[code]) for number, code in enumerate(sequence, 1)]
        )
        movable = [
            (first, second)
            for first, second in combinations(generators.resonances(molecule), 2)
            if molecule.group_of[first[0]] != molecule.group_of[second[0]]
        ]
        signals = [movable[index] for index in rng.permutation(len(movable))[: options.restraints]]
        full = posterior_of(molecule, [generators.noes(molecule.coordinates, signals, 0, 1, rng)])
        prior = Posterior(replace(full.problem, datasets=()), full.tree, full.priors, [])
        states = sample(prior, PRIOR_THINNING * options.replicates, rng)[::PRIOR_THINNING]
        return molecule, signals, coordinates(full.tree, states).astype(float)

    def carry_out(sequence, replicate, rng):
        molecule, signals, truths = prior_draws(sequence)
        true = {name: np.exp(rng.uniform(*np.log(ends))) for name, ends in PRIORS.items()}
        wrong = rng.random(len(signals)) < true["outlier_share"]
        sigmas = np.where(wrong, true["outlier_sigma"], true["sigma"])
        data = generators.noes(truths[replicate], signals, sigmas, true["gamma"], rng)
        return trial(molecule, truths[replicate], [data], true, options, rng, RANKED_DRAWS)

    for replicate, sequence in product(range(options.replicates), options.sequences):
        yield "peptides", f"{sequence} {replicate}", carry_out, (sequence, replicate)


def protein_trials(options):
    def carry_out(path, number, sigma, completeness, rng):
        truth = read_truth(path, number)
        signals = generators.contacts(truth.molecule, truth.points, options.cutoff)
        seen = rng.permutation(len(signals))[: round(completeness * len(signals))]
        datasets = [
            generators.noes(truth.points, [signals[index] for index in part], sigma, 1, rng)
            for part in np.array_split(seen, options.lists)
        ]
        return trial(truth.molecule, truth.points, datasets, {"sigma": sigma}, options, rng)

    levels = list(product(options.sigmas, options.completeness))
    for replicate, path, (index, level) in product(
        range(options.replicates), options.models, enumerate(levels)
    ):
        number = 1 + (replicate * len(levels) + index) % options.truths
        group = "σ {}, {:.0%} complete".format(*level)
        yield group, f"{path} {replicate} {group}", carry_out, (path, number, *level)


def uniformity(shares):
    """Pearson's test of shares (trials, bins), rescaled since one trial's ranks are correlated."""
    excess = shares - 1 / shares.shape[1]
    total, scatter = excess.sum(axis=0), excess.T @ excess
    freedom = np.trace(scatter) ** 2 / np.square(scatter).sum()  # Satterthwaite's.
    return stats.chi2.sf(freedom * (total @ total) / np.trace(scatter), freedom)


def coverage(counts):
    """Give the mean over trials, and its standard error between them."""
    outer = round(BINS * (1 - INTERVAL))
    covered = 100 * counts[:, outer:-outer].sum(axis=1) / counts.sum(axis=1)
    error = stats.sem(covered) if len(covered) > 1 else np.nan
    return f"{covered.mean():.0f} ± {error:.0f}"


def _counts(results, family):
    return np.array([result["ranks"][family] for result in results])


def peptide_table(results):
    yield "Quantity", "Ranks", "Per tenth of the ranks, %", "Uniformity p", "Coverage, %"
    for family in results[0]["ranks"]:
        counts = _counts(results, family)
        shares = counts.reshape(-1, BINS, 2).sum(axis=2) / counts.sum(axis=1, keepdims=True)
        histogram = " ".join(f"{100 * share:.0f}" for share in shares.mean(axis=0))
        yield family, counts.sum(), histogram, f"{uniformity(shares):.2g}", coverage(counts)


def protein_table(results):
    families = list(results[0]["ranks"])
    yield "Data", "Trials", "NOEs", "Error, Å", "Spread, Å", "ESS", *families
    for group in (*dict.fromkeys(result["group"] for result in results), "All"):
        own = [result for result in results if group in (result["group"], "All")]
        medians = (
            f"{np.median([result[name] for result in own]):.{digits}f}"
            for name, digits in (("restraints", 0), ("error", 2), ("spread", 2), ("ess", 0))
        )
        yield group, len(own), *medians, *(coverage(_counts(own, each)) for each in families)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    studies = parser.add_subparsers(required=True)
    peptides, proteins = studies.add_parser("peptides"), studies.add_parser("proteins")
    peptides.set_defaults(trials=peptide_trials, table=peptide_table)
    peptides.add_argument("--sequences", nargs="+", default=["AVGLS", "SFPKA"])
    peptides.add_argument("--restraints", type=int, default=30)
    proteins.set_defaults(trials=protein_trials, table=protein_table)
    proteins.add_argument("models", nargs="+", type=Path)
    proteins.add_argument("--truths", type=int, default=20, help="models to use from each file")
    proteins.add_argument("--sigmas", nargs="+", type=float, default=[0.1, 0.25])
    proteins.add_argument("--completeness", nargs="+", type=float, default=[0.15, 0.5])
    proteins.add_argument("--cutoff", type=float, default=5.0)
    proteins.add_argument("--lists", type=int, default=3, help="each has a σ of its own to infer")
    for study, replicates in ((peptides, 200), (proteins, 10)):
        study.add_argument("--out", type=Path, required=True)
        study.add_argument("--replicates", type=int, default=replicates, help="of each case")
        study.add_argument("--iterations", type=int, default=2000, help="after the warm-up")
        study.add_argument("--runs", type=int, default=DEFAULTS.runs)
        study.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with options.out.open("a+") as file, threadpool_limits(1):
        file.seek(0)
        results = {result["key"]: result for result in map(json.loads, file)}
        for index, (group, key, carry_out, case) in enumerate(options.trials(options)):
            if key not in results:
                rng = np.random.default_rng([options.seed, index])
                results[key] = {"group": group, "key": key} | carry_out(*case, rng)
                print(json.dumps(results[key]), file=file, flush=True)
    if not results:
        raise SystemExit(f"{options.out} holds no results")
    head, *body = options.table(list(results.values()))
    for line in (head, ["---"] * len(head), *body):
        print(f"| {' | '.join(map(str, line))} |")
    cpu = sum(result["cpu"] for result in results.values())
    print(f"\n{len(results)} trials, {cpu:.0f} CPU seconds.")


if __name__ == "__main__":
    main()
