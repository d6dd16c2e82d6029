"""Fit the Ramachandran and rotamer mixtures of the torsion prior to the Top8000 distributions.

    python -m parameters.fit_torsion_densities TOP8000_FOLDER

rewrites src/ensemblage/model/torsion_densities.json. The folder holds rama/, rota/ and
rota_central/: the gzipped percentile grids and central values of
https://github.com/rlabduke/reference_data. Components are added one at a time, each where it
gains most, and then all are refined together by maximum likelihood.
"""

import argparse
import csv
import gzip
import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import i0e, i1e, logsumexp, softmax

from ensemblage.model import torsion_densities
from ensemblage.model.torsion_densities import VonMisesMixture

CREDIT = (
    "Mixtures fitted to the Top8000 Ramachandran and rotamer distributions of the Richardson lab, "
    "Duke University (https://github.com/rlabduke/reference_data), which are licensed under "
    "CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/). Hintze et al. 2016, Proteins "
    "84:1177; Williams et al. 2018, Protein Sci. 27:293."
)

# Grid and number of fitted components. A symmetry doubles them, and the floor adds one.
BACKBONE = {
    "general": ("general-noGPIVpreP", 12),
    "glycine": ("gly-sym", 6),
    "isoleucine_valine": ("ileval-nopreP", 9),
    "pre_proline": ("prepro-noGP", 9),
    "trans_proline": ("transpro", 6),
    "cis_proline": ("cispro", 3),
}
ROTAMER = {
    "ARG": (None, 33),
    "ASN": ("asn", 9),
    "ASP": ("asp", 5),
    "CYS": ("cys", 3),
    "GLN": ("gln", 16),
    "GLU": ("glu", 9),
    "HIS": ("his", 10),
    "ILE": ("ile", 8),
    "LEU": ("leu", 8),
    "LYS": (None, 29),
    "MET": ("met", 19),
    "PHE": ("phetyr", 5),
    "SER": ("ser", 3),
    "THR": ("thr", 3),
    "TRP": ("trp", 9),
    "TYR": ("phetyr", 5),
    "VAL": ("val", 3),
}
TWO_FOLD = ("ASP", "GLU", "PHE", "TYR")
PLANAR_END = (*TWO_FOLD, "ARG", "ASN", "GLN", "HIS", "TRP")

MAX_KAPPA = np.radians(7.0) ** -2  # No well is under 7° wide, which would shorten the time step.
MIN_KAPPA = 0.05  # All but flat.
# kT below the peak, by number of torsions. More torsions have more room, and so the floor must lie
# deeper to hold no more than a few percent of the mass.
FLOOR_DEPTH = {1: 10.0, 2: 11.0, 3: 11.5, 4: 12.0}
# Degrees, added in quadrature to the tabulated deviations of Arg and Lys. It stands for the tails
# that a normal distribution lacks, and lowers the peak enough for the floor to stay light.
BLUR = 7.0
PROLINE_REACH = np.radians(50.0)  # From the mean phi. The ring cannot close further out.
POINTS = 12_000  # Weighted points per fit: enough for a rotamer of 0.1% to have a dozen.
CANDIDATES = 200  # Places tried for each new component.


def read_grid(path):
    """The centres (n, k), in radians, of all the cells of a grid, and their percentiles (n,)."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    axes = [line.split()[2:5] for line in lines if line.startswith("#   x")]
    low, high, bins = np.array(axes, dtype=float).T
    step, shape = (high - low) / bins, bins.astype(int)
    rows = np.loadtxt(lines)
    percentile = np.zeros(shape)
    percentile[tuple(((rows[:, :-1] - low) // step).astype(int).T)] = rows[:, -1]
    cells = np.indices(shape).reshape(len(shape), -1).T
    return np.radians(low + (cells + 0.5) * step), percentile.ravel()


def cell_masses(percentile):
    """The mass between two contours is their difference; share it among the cells between them."""
    levels = np.concatenate([[0], np.geomspace(1e-4, 0.05, 20)[:-1], np.linspace(0.05, 1, 39)])
    band = np.digitize(percentile, levels[1:-1])
    # A band that no cell falls in goes to the next one above.
    occupied, band, counts = np.unique(band, return_inverse=True, return_counts=True)
    tops = np.append(levels[occupied[:-1] + 1], 1.0)
    return (np.diff(tops, prepend=0.0) / counts)[band]


def grid_points(path, rng):
    """Weighted points that stand for a grid: every heavy cell, and a fair draw of the rest."""
    points, percentile = read_grid(path)
    mass = cell_masses(percentile)
    chance = np.minimum(1, POINTS * np.sqrt(mass) / np.sqrt(mass).sum())
    kept = np.diff(np.floor(rng.random() + np.cumsum(chance)), prepend=0) > 0
    return points[kept], (mass / chance)[kept]


def read_rotamers(path):
    """The counts (n,) of the named rotamers, and the means and deviations (n, k) in degrees."""
    with gzip.open(path, "rt") as stream:
        rows = list(csv.DictReader(stream))
    chis = [f"chi{i}" for i in (1, 2, 3, 4) if f"chi{i}_mean" in rows[0]]
    means, deviations = (
        np.array([[row[f"{chi}_{column}"] for chi in chis] for row in rows], dtype=float)
        for column in ("mean", "esd")
    )
    return np.array([row["n"] for row in rows], dtype=float), means, deviations


def staggered_well(name, points):
    """One number for the third of the circle that each tetrahedral torsion lies in."""
    thirds = (points[:, : -1 if name in PLANAR_END else None] // (2 * np.pi / 3) % 3).astype(int)
    return thirds @ 3 ** np.arange(thirds.shape[1])


def match_counts(name, points, mass, counts, means):
    """Rescale each staggered well to its counted population.

    The contours come from a smoothed density, so the masses recovered from them misjudge a well by
    up to six percent of the whole, and give the rarest about half their due.
    """
    well = staggered_well(name, points)
    recovered = np.bincount(well, mass)
    counted = np.bincount(staggered_well(name, np.radians(means)), counts, len(recovered))
    return mass * np.where(counted > 0, counted / counts.sum() / recovered, 1)[well]


def central_points(counts, means, deviations, rng):
    """Weighted points from the table of rotamers, for Arg and Lys, whose grids we lack."""
    draws = (POINTS / 2 * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int) + 2
    points = []
    for mean, deviation, size in zip(means, deviations, draws, strict=True):
        # Mirrored and scaled, the draws have exactly the mean and deviation asked for.
        noise = rng.normal(size=(size, 4))
        noise = np.concatenate([noise, -noise])
        points.append(mean + np.hypot(deviation, BLUR) * noise / noise.std(axis=0))
    return np.radians(np.concatenate(points)), np.repeat(counts / draws, 2 * draws)


def symmetry_images(name, points):
    """The points and, where the density has a symmetry, their images. Both keep the coupling."""
    if name == "glycine":
        return np.concatenate([points, -points])
    if name in TWO_FOLD:
        return np.concatenate([points, points + np.pi * np.eye(points.shape[1])[-1]])
    return points


def log_normaliser(kappa, coupling):
    """Per component: log Z, and its derivatives by kappa and by the coupling."""
    log_z = np.log(2 * np.pi * i0e(kappa)) + kappa
    by_kappa = i1e(kappa) / i0e(kappa)
    if kappa.shape[1] == 1:
        return log_z[:, 0], by_kappa, np.zeros(len(kappa))
    # The second torsion integrates to a Bessel function, the first by the midpoint rule.
    angle = (np.arange(32) + 0.5) * np.pi / 32
    radius = np.hypot(kappa[:, 1:2], coupling[:, None] * np.sin(angle)) + 1e-12
    terms = kappa[:, :1] * np.cos(angle) + radius + np.log(4 * np.pi**2 / len(angle) * i0e(radius))
    share = softmax(terms, axis=1)
    pull = share * i1e(radius) / i0e(radius) / radius
    by_kappa[:, 0] = share @ np.cos(angle)
    by_kappa[:, 1] = pull.sum(axis=1) * kappa[:, 1]
    total = logsumexp(terms, axis=1) + log_z[:, 2:].sum(axis=1)
    return total, by_kappa, coupling * (pull @ np.sin(angle) ** 2)


def normalised(weight, mean, kappa, coupling):
    return VonMisesMixture(
        np.log(weight) - log_normaliser(kappa, coupling)[0], mean, kappa, coupling
    )


def features(points):
    """Columns in which a component's log density is linear: 1, cos, sin and their products."""
    cos, sin = np.cos(points), np.sin(points)
    second = min(1, points.shape[1] - 1)
    products = [a[:, 0] * b[:, second] for a in (cos, sin) for b in (cos, sin)]
    return np.column_stack([np.ones(len(points)), cos, sin, *products])


def component_densities(mixture, columns):
    """Shape (points, components), from the `features` of the points."""
    at_mean = features(mixture.mean)
    linear = np.tile(mixture.kappa, 2) * at_mean[:, 1:-4]
    cross = mixture.coupling[:, None] * at_mean[:, :-5:-1] * [1, -1, -1, 1]
    return np.exp(columns @ np.column_stack([mixture.log_weight, linear, cross]).T)


def unpack(table):
    """Weight, mean, kappa and coupling from rows of (logit, tilt, means, log curvatures).

    The curvatures of the first two torsions lie along axes turned by the tilt. Bounding them
    bounds the width in every direction, and keeps a component to one peak.
    """
    mean, log_curvature = np.hsplit(table[:, 2:], 2)
    kappa, coupling = np.exp(log_curvature), np.zeros(len(table))
    if mean.shape[1] > 1:
        tilt, gap = table[:, 1], kappa[:, 1] - kappa[:, 0]
        kappa[:, :2] += np.outer(gap * np.sin(tilt) ** 2, [1, -1])
        coupling = gap * np.sin(2 * tilt) / 2
    return softmax(table[:, 0]), mean, kappa, coupling


def loss_and_gradient(table, columns, mass, floor):
    """Minus the mean log density. `columns` holds each symmetry image of the points in turn."""
    weight, mean, kappa, coupling = unpack(table)
    k, images = mean.shape[1], len(columns) // len(mass)
    parts = component_densities(normalised(weight, mean, kappa, coupling), columns) / images
    density = parts.sum(axis=1).reshape(images, -1).sum(axis=0) + floor
    moments = parts.T @ (columns * np.tile(mass / density, images)[:, None])
    share, (cos, sin) = moments[:, 0], np.hsplit(moments[:, 1:-4], 2)
    _, z_by_kappa, z_by_coupling = log_normaliser(kappa, coupling)
    by_mean = kappa * (sin * np.cos(mean) - cos * np.sin(mean))
    by_kappa = cos * np.cos(mean) + sin * np.sin(mean) - share[:, None] * z_by_kappa
    by_tilt, curvature = np.zeros(len(table)), np.exp(table[:, 2 + k :])
    if k > 1:
        # turned[j, a, b]: the moment of (cos, sin)[a] of θ₀ - mean₀ by (cos, sin)[b] of θ₁ - mean₁.
        turn = np.array([[np.cos(mean), np.sin(mean)], [-np.sin(mean), np.cos(mean)]])
        products = moments[:, -4:].reshape(-1, 2, 2)
        turned = np.einsum("apj,bqj,jpq->jab", turn[..., 0], turn[..., 1], products)
        by_mean[:, :2] -= coupling[:, None] * turned[:, [0, 1], [1, 0]]
        by_coupling = turned[:, 1, 1] - share * z_by_coupling
        tilt, gap = table[:, 1], curvature[:, 1] - curvature[:, 0]
        difference = by_kappa[:, 0] - by_kappa[:, 1]
        by_tilt = gap * (difference * np.sin(2 * tilt) + by_coupling * np.cos(2 * tilt))
        by_gap = difference * np.sin(tilt) ** 2 + by_coupling * np.sin(2 * tilt) / 2
        by_kappa[:, :2] += np.outer(by_gap, [-1, 1])
    gradient = [share - weight * share.sum(), by_tilt, by_mean, by_kappa * curvature]
    return -mass @ np.log(density), -np.column_stack(gradient)


def refine(table, columns, mass, floor, steps):
    weight, _, kappa, _ = unpack(table)
    k = kappa.shape[1]
    # Scaled by the root of its Fisher information, a rare rotamer converges as fast as the rest.
    scale = np.ones_like(table) * np.sqrt(weight + 1e-4)[:, None]
    scale[:, 2 : 2 + k] *= np.sqrt(kappa + 1)
    lower, upper = np.full_like(table, -np.inf), np.full_like(table, np.inf)
    lower[:, 2 + k :], upper[:, 2 + k :] = np.log(MIN_KAPPA), np.log(MAX_KAPPA)

    def objective(flat):
        loss, gradient = loss_and_gradient(flat.reshape(table.shape) / scale, columns, mass, floor)
        return loss, (gradient / scale).ravel()

    bounds = np.column_stack([(lower * scale).ravel(), (upper * scale).ravel()])
    start = (table * scale).ravel()
    result = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": steps})
    return result.x.reshape(table.shape) / scale


def best_addition(points, columns, mass, density, rng):
    """The row, with its log weight, of the candidate component that raises the likelihood most."""
    # Candidates are drawn where the data weigh much and the model has little.
    need = mass / np.sqrt(density)
    mean = points[rng.choice(len(points), CANDIDATES, p=need / need.sum())]
    kappa = np.radians(rng.choice([10, 14, 20, 35], mean.shape, p=[0.4, 0.3, 0.2, 0.1])) ** -2
    flat = np.zeros(CANDIDATES)
    parts = component_densities(normalised(flat + 1, mean, kappa, flat), columns)
    ratio = parts.reshape(-1, len(mass), CANDIDATES).mean(axis=0) / density[:, None]
    weight = flat + 0.02
    for _ in range(4):
        weight = mass @ (weight * ratio / (1 + weight * (ratio - 1))) + 1e-9
    best = np.argmax(mass @ np.log1p(weight * (ratio - 1)))
    return np.concatenate([[np.log(weight[best]), 0.1], mean[best], np.log(kappa[best])])


def with_floor(name, table, floor_shape, columns):
    """The whole normalised mixture: the fitted components, their images and then the floor."""
    weight, mean, kappa, coupling = unpack(table)
    mean = symmetry_images(name, mean)
    images = len(mean) // len(table)
    weight, coupling = np.tile(weight, images) / images, np.tile(coupling, images)
    wells = normalised(weight, mean, np.tile(kappa, (images, 1)), coupling)
    peak = component_densities(wells, np.vstack([columns, features(mean)])).sum(axis=1).max()
    log_top = floor_shape.log_weight[0] + floor_shape.kappa.sum()
    floor_mass = peak * np.exp(-FLOOR_DEPTH[mean.shape[1]] - log_top)
    floor = floor_shape._replace(log_weight=floor_shape.log_weight + np.log(floor_mass))
    whole = VonMisesMixture(*map(np.concatenate, zip(wells, floor, strict=True)))
    return whole._replace(log_weight=whole.log_weight - np.log1p(floor_mass))


def fit(name, points, mass, count, rng):
    mass, k = mass / mass.sum(), points.shape[1]
    mean, kappa = np.zeros((2, 1, k))
    if name in ("trans_proline", "cis_proline"):
        # The ring holds phi, so the floor is a ridge along psi, as wide as the data are in phi.
        resultant = mass @ np.exp(1j * points[:, 0])
        mean[0, 0], kappa[0, 0] = np.angle(resultant), -0.5 / np.log(abs(resultant))
        reachable = abs(points[:, 0] - mean[0, 0]) < PROLINE_REACH
        points, mass = points[reachable], mass[reachable]
    # While components are being placed, rare rotamers count for more, so that each wins one.
    well = staggered_well(name, points)
    emphasis = mass / np.sqrt(np.bincount(well, mass)[well] + 1e-3) if name in ROTAMER else mass
    emphasis = emphasis / emphasis.sum()
    floor_shape = normalised(np.ones(1), mean, kappa, np.zeros(1))
    own, columns = features(points), features(symmetry_images(name, points))
    table, density = np.empty((0, 2 + 2 * k)), np.full(len(mass), (2 * np.pi) ** -k)
    for _ in range(count):
        table = np.vstack([table, best_addition(points, columns, emphasis, density, rng)])
        # A generous floor lets the early components leave the other wells to later ones.
        floor = max(0.1 * (1 - len(table) / count), 1e-3) * (2 * np.pi) ** -k
        table = refine(table, columns, emphasis, floor, steps=15)
        table[:, 0] -= logsumexp(table[:, 0])
        parts = component_densities(with_floor(name, table, floor_shape, own), own)
        density = parts.sum(axis=1) + floor
    for _ in range(2):  # The floor follows the peak, which moves with the first pass.
        table = refine(table, columns, mass, parts[:, -1] + 1e-12, steps=100)
        mixture = with_floor(name, table, floor_shape, own)
        parts = component_densities(mixture, own)
    score = mass @ np.log(parts.sum(axis=1)) + k * np.log(2 * np.pi)
    print(f"{name:18} {len(mixture.mean):2} components, {score:.3f} nats above uniform")
    mixture = mixture._replace(mean=np.angle(np.exp(1j * mixture.mean)))
    return {field: values.round(5).tolist() for field, values in mixture._asdict().items()}


def main():
    parser = argparse.ArgumentParser(description="Fit the torsion prior to Top8000.")
    parser.add_argument("top8000", type=Path)
    folder = parser.parse_args().top8000
    backbone, rotamer = {}, {}
    for name, (grid, count) in BACKBONE.items():
        rng = np.random.default_rng(0)
        sample = grid_points(folder / "rama" / f"rama8000-{grid}.data.gz", rng)
        backbone[name] = fit(name, *sample, count, rng)
    for name, (grid, count) in ROTAMER.items():
        rng = np.random.default_rng(0)
        counts, means, deviations = read_rotamers(folder / "rota_central" / f"{name}.csv.gz")
        if grid:
            points, mass = grid_points(folder / "rota" / f"rota8000-{grid}.data.gz", rng)
            mass = match_counts(name, points, mass, counts, means)
        else:
            points, mass = central_points(counts, means, deviations, rng)
        rotamer[name] = fit(name, points, mass, count, rng)
    text = json.dumps({"credit": CREDIT, "backbone": backbone, "rotamer": rotamer})
    # A line to each density, so that a refit shows which ones changed.
    Path(torsion_densities.__file__).with_suffix(".json").write_text(
        text.replace("}, ", "},\n") + "\n"
    )


if __name__ == "__main__":
    main()
