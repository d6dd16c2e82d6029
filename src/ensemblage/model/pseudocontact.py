"""Pseudocontact shifts: Gaussian about δ = uᵀΔχu / 4πr³, for a nucleus at r·u from the metal.

The metal's site is an offset from the centroid of the measured residues' trace atoms, so it moves
with the molecule and its prior depends on no coordinate. The offset and Δχ are in the axes of the
coordinates, in which the molecule is free to turn.
"""

import math
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ensemblage.lanes.calls import dereference
from ensemblage.lanes.functions import minimum
from ensemblage.lanes.geometry import add_to, dot, origin, squared
from ensemblage.lanes.jit import inline, kernel
from ensemblage.lanes.types import LANES, Lanes, Triple
from ensemblage.lanes.vector import (
    Indices,
    LaneArray32,
    accumulate,
    load,
    load_triple,
    rows,
    select,
    sqrt,
    store,
    vector,
)
from ensemblage.model.mixture import Errors, GaussianMixture, Inliers, mixed, scale_of, tamed
from ensemblage.model.nuisance import draw_linear, normal_prior
from ensemblage.model.observations import Measurements
from ensemblage.model.residuals import Residuals
from ensemblage.model.tensors import (
    COLUMNS,
    ELEMENTS,
    add_moments,
    load_tensor,
    store_harmonics,
    tensors,
)
from ensemblage.model.term import Term, Values
from ensemblage.model.workspace import (
    ORIENTATIONS,
    WITH_GRADIENT,
    MoveFootprint,
    RaggedIndices,
    Workspace,
    as_ragged,
    members,
)
from ensemblage.molecule.molecule import Molecule

SIGMA_RANGE = (0.05, 2.0)
"""As shares of a set's root mean square, so roughly Q."""
TENSOR_DEVIATION = 10.0
"""10⁻³² m³: the prior's, of each coefficient. One deviation is a Δχax of 34, as of Tb or Dy."""
TAG_LENGTH = 5.0
"""Å. The prior of the site is normal, with this plus the radius of gyration along each axis."""
CLOSEST = 2.5
"""Å from the metal, within which a shift stops growing. No nucleus is observed so near."""

SITE, SIGMA = slice(ELEMENTS, ELEMENTS + 3), ELEMENTS + 3
"""Rows of the parameters, after the tensor."""

_PPM = 1e4 / (4 * math.pi)  # From 10⁻³² m³ over Å³.
_SMALLEST_SIZE = 0.001  # ppm, so that a set of zeros still has a range for σ.
_SITE_STEPS = 6  # Metropolis steps in each update.
_STEP_LENGTHS = (7.0, 200.0)  # Å, in units of σ/(rms √n). The site's deviation is about 30.
_CANDIDATES, _STARTS, _DESCENT_STEPS = 300, 8, 60  # Of the first search for the site.
_FIRST_DESCENT_STEP = 2.0  # Å


class _Table(NamedTuple):
    scopes: RaggedIndices
    nuclei: Indices
    anchors: Indices
    value: LaneArray32
    errors: Errors
    parameters: LaneArray32
    """The tensor, the site, σ, then any share of outliers."""
    predicted: LaneArray32
    centred: LaneArray32
    """(restraints, 3): each nucleus less the centroid."""


@inline
def _seen_from_metal(apart: Triple) -> tuple[Triple, Lanes, Lanes]:
    """Return u, 1/r, and what multiplies uᵀΔχu."""
    inverse = 1.0 / sqrt(squared(apart) + 1e-6)
    capped = minimum(inverse, 1 / CLOSEST)
    return apart * inverse, inverse, capped * capped * capped * _PPM


@kernel
def _evaluate(table: _Table, workspace: Workspace, scope: int) -> None:
    table = dereference(table)
    positions, parameters = workspace.pose.positions, table.parameters
    chosen = members(table.scopes, scope)
    if len(chosen) == 0:
        return
    centroid, total, share = origin(), origin(), np.float32(1 / len(table.anchors))
    for anchor in table.anchors:
        centroid += load_triple(positions, anchor) * share
    site = vector(
        load(parameters, ELEMENTS), load(parameters, ELEMENTS + 1), load(parameters, ELEMENTS + 2)
    )
    by_x, by_y, by_z = load_tensor(parameters)
    scale = scale_of(table.errors, parameters, 0)
    for restraint in chosen:
        centred = load_triple(positions, table.nuclei[restraint]) - centroid
        store(table.centred, restraint, centred)
        u, inverse, size = _seen_from_metal(centred - site)
        image = (by_x * u.x + by_y * u.y + by_z * u.z) * size
        shift = dot(image, u)
        store(table.predicted, restraint, shift)
        error = shift - table.value[restraint]
        energy, inlier = mixed(table.errors, restraint, scale, 0.5 * error * error)
        weight = workspace.strength[ORIENTATIONS] * table.errors.weight[restraint]
        accumulate(workspace.energy, ORIENTATIONS, energy * weight)
        if scope == WITH_GRADIENT:
            pull = error * inlier * scale.precision * weight
            power = select(inverse < 1 / CLOSEST, 5.0, 2.0)
            slope = (image * 2.0 - u * (shift * power)) * (pull * inverse)
            add_to(workspace.position_gradient, table.nuclei[restraint], slope)
            total += slope
    if scope == WITH_GRADIENT:
        for anchor in table.anchors:
            add_to(workspace.position_gradient, anchor, total * -share)


@kernel
def _fill_columns(
    centred: LaneArray32, site: LaneArray32, value: LaneArray32, columns: LaneArray32
) -> None:
    for restraint in range(len(value)):
        u, _, size = _seen_from_metal(load_triple(centred, restraint) - load_triple(site, 0))
        store_harmonics(columns, COLUMNS * restraint, u, size)
        store(columns, COLUMNS * restraint + ELEMENTS, value[restraint])


def anchors_of(nuclei: Indices, molecule: Molecule) -> Indices:
    """Return the atoms from whose centroid the site is measured. No side chain moves them."""
    trace = molecule.trace_atoms
    own = trace[np.isin(molecule.residue_of[trace], molecule.residue_of[nuclei])]
    return (own if len(own) else nuclei).astype(np.int32)


def axial_and_rhombic(parameters: LaneArray32 | Values) -> tuple[Values, Values]:
    """Return Δχax and Δχrh of draws, all on the axes of their mean, where |χx| ≤ |χy| ≤ |χz|."""
    principal = np.linalg.eigvalsh(tensors(parameters))
    x, y, z = principal.T[abs(principal.mean(axis=0)).argsort()]
    return 1.5 * z, x - y


class MetalCentre(GaussianMixture):
    """One list of shifts, with its tensor and site. `predicted` is in ppm."""

    def __init__(self, data: Measurements, molecule: Molecule, *, outliers: bool = False) -> None:
        values, self.nuclei = vars(data)["value"], vars(data)["atoms"][:, 0].astype(np.int32)
        self.anchors = anchors_of(self.nuclei, molecule)
        typical = tamed(values) if outliers else values
        self.size = max(np.sqrt(np.average(typical**2, weights=data.weight)), _SMALLEST_SIZE)
        self._search_weights = np.outer(data.weight * (typical == values), np.ones(LANES))
        self.prior = normal_prior([0.0] * ELEMENTS, TENSOR_DEVIATION)
        # The radius of gyration of a folded protein (Skolnick, Kolinski and Ortiz 1997).
        self.site_deviation = 2.2 * len(molecule.residues) ** 0.38 + TAG_LENGTH
        super().__init__(
            [data],
            values,
            [self.size],
            np.append(np.zeros(SIGMA), self.size),
            [SIGMA],
            np.outer([self.size], SIGMA_RANGE),
            outliers=outliers,
        )
        self._value = values.astype(np.float32)
        # An update of the site needs the nuclei, where `predicted` has room only for their shifts.
        self._centred_of: WeakValueDictionary[int, LaneArray32] = WeakValueDictionary()

    def term(self, reach: MoveFootprint, parameters: LaneArray32, predicted: LaneArray32) -> Term:
        centred = self._centred_of[predicted.ctypes.data] = rows(len(self.value), 3)
        scopes = reach.by_points(as_ragged(np.append(self.anchors, each) for each in self.nuclei))
        arrays = self.nuclei, self.anchors, self._value, self.errors, parameters, predicted, centred
        return Term(_evaluate, _Table(scopes, *arrays))

    def _columns(self, site: LaneArray32 | Values, predicted: LaneArray32) -> LaneArray32:
        columns = np.empty((len(self.value), COLUMNS, LANES), np.float32)
        centred = self._centred_of[predicted.ctypes.data]
        _fill_columns(centred, site.astype(np.float32), self._value, columns)
        return columns

    def misfits(self, parameters: LaneArray32, predicted: LaneArray32) -> LaneArray32:
        columns = self._columns(parameters[SITE], predicted)
        shifts = np.einsum("nir,ir->nr", columns[:, :ELEMENTS], parameters[:ELEMENTS])
        return np.ascontiguousarray(np.square(shifts - columns[:, ELEMENTS]) / 2)

    def _marginal(
        self, site: Values, predicted: LaneArray32, weights: LaneArray32
    ) -> tuple[Values, Values]:
        """Return the energy of sites with the tensor integrated out, and its Cholesky factors.

        `weights` are each restraint's precision, tempered.
        """
        moments = np.zeros((1, COLUMNS, COLUMNS, LANES))
        add_moments(self._columns(site, predicted), self.dataset, weights, moments)
        system = moments[0].T + self.prior
        system[:, range(COLUMNS), range(COLUMNS)] *= 1 + 1e-6  # Covers the rounding of float32.
        factor = np.linalg.cholesky(system)
        diagonal = factor.diagonal(axis1=1, axis2=2)
        energy = np.log(diagonal[:, :ELEMENTS]).sum(axis=1) + diagonal[:, ELEMENTS] ** 2 / 2
        return energy + np.square(site / self.site_deviation).sum(axis=0) / 2, factor

    def resample(
        self,
        parameters: LaneArray32,
        predicted: LaneArray32,
        exponent: Values,
        rng: np.random.Generator,
    ) -> None:
        """Move the site with the tensor integrated out, as the two are strongly correlated."""
        if not parameters[:ELEMENTS].any():  # The first time.
            self._search(parameters, predicted, rng)
        inliers = Inliers(self, parameters, predicted, exponent, rng)
        sigma, site = parameters[SIGMA].astype(float), parameters[SITE].astype(float)
        weights = (inliers.weights * (exponent / sigma**2)).astype(np.float32)
        energy, factor = self._marginal(site, predicted, weights)
        unit = sigma / (self.size * np.sqrt(1 + exponent * len(self.value)))
        shortest, longest = _STEP_LENGTHS
        for length in shortest * (longest / shortest) ** rng.random((_SITE_STEPS, LANES)):
            trial = site + unit * length * rng.standard_normal(site.shape)
            tried, its_factor = self._marginal(trial, predicted, weights)
            taken = tried - energy < rng.standard_exponential(LANES)
            site[:, taken], energy[taken] = trial[:, taken], tried[taken]
            factor[taken] = its_factor[taken]
        proposal = parameters.copy()
        proposal[:ELEMENTS], proposal[SITE] = draw_linear(factor, rng)[:, :ELEMENTS].T, site
        inliers.offer(proposal)
        self.draw_errors(parameters, inliers.misfits, exponent, rng)

    def _search(
        self, parameters: LaneArray32, predicted: LaneArray32, rng: np.random.Generator
    ) -> None:
        """Start from the best fit: scatter sites over the molecule, and descend from the best."""
        weights = (self._search_weights / (SIGMA_RANGE[0] * self.size) ** 2).astype(np.float32)

        def energies(sites: Values) -> Values:
            return np.array([self._marginal(site, predicted, weights)[0] for site in sites])

        def best(sites: Values, energy: Values, count: int) -> tuple[Values, Values]:
            order = energy.argsort(axis=0)[:count]
            return np.take_along_axis(sites, order[:, None], 0), np.take_along_axis(
                energy, order, 0
            )

        widths = self.site_deviation * rng.uniform(0.3, 1, (_CANDIDATES, 1, LANES))
        sites = widths * rng.standard_normal((_CANDIDATES, 3, LANES))
        sites, energy = best(sites, energies(sites), _STARTS)
        step = np.full(energy.shape, _FIRST_DESCENT_STEP)
        for _ in range(_DESCENT_STEPS):
            trials = sites + step[:, None] * rng.standard_normal(sites.shape)
            tried = energies(trials)
            sites = np.where((tried < energy)[:, None], trials, sites)
            step *= np.where(tried < energy, 1.4, 0.88)  # Steady when about a quarter succeed.
            energy = np.minimum(tried, energy)
        (site,), _ = best(sites, energy, 1)
        tensor = draw_linear(self._marginal(site, predicted, weights)[1], rng)
        parameters[:ELEMENTS], parameters[SITE] = tensor[:, :ELEMENTS].T, site

    def residuals(self, parameters: LaneArray32, predicted: LaneArray32) -> Residuals:
        return self.compared(parameters, predicted.copy())

    def report(self, parameters: LaneArray32) -> list[dict[str, Values]]:
        """Give what no rotation changes. The signs of Δχ jump where Δχrh/Δχax is 2/3."""
        smallest, middle, largest = np.sort(abs(np.linalg.eigvalsh(tensors(parameters)))).T
        report = {
            "sigma": parameters[SIGMA].astype(float),
            "abs_delta_chi_ax": 1.5 * largest,
            "abs_delta_chi_rh": middle - smallest,
            "metal_to_centroid": np.linalg.norm(parameters[SITE].astype(float), axis=0),
        }
        return self.with_shares(parameters, [report])

    def q_factors(self, predicted: LaneArray32) -> Values:
        weight = self.datasets[0].weight
        size = max(np.sqrt(np.average(self.value**2, weights=weight)), _SMALLEST_SIZE)
        return np.sqrt(np.average((predicted - self.value[:, None]) ** 2, 0, weight))[None] / size
