"""Draws as NetCDF, in the groups and dimensions that ArviZ expects."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np

from ensemblage.exhaustiveness.superpose import Floats
from ensemblage.results.run import Run


def write_traces(path: Path, run: Run) -> None:
    """Write each nuisance parameter by data set, the torsions, and the log posterior as `lp`."""
    assert run.log_posterior is not None
    by_name: dict[str, dict[str, Floats]] = {}
    for dataset, parameters in run.parameters.items():
        for name, draws in parameters.items():
            by_name.setdefault(name, {})[dataset] = draws
    content = io.BytesIO()  # On a full disk, HDF5 would crash the process.
    with h5netcdf.File(content, "w") as file:
        posterior, statistics = (_group(file, name, run) for name in ("posterior", "sample_stats"))
        for name, draws_of in by_name.items():
            _add(posterior, name, f"{name}_dataset", draws_of)
        torsions = {name: _unwrapped(draws) for name, draws in run.torsions.items()}
        _add(posterior, "torsion", "torsion_name", torsions).attrs["units"] = "degrees"
        statistics.create_variable("lp", ("chain", "draw"), data=run.log_posterior)
    path.write_bytes(content.getbuffer())


def _group(file: Any, name: str, run: Run) -> Any:
    group = file.create_group(name)
    group.attrs["inference_library"] = "ensemblage"
    group.attrs["inference_library_version"] = run.summary["version"]
    group.attrs["verdict"] = run.summary["verdict"]
    for dimension, size in zip(("chain", "draw"), np.shape(run.log_posterior), strict=True):  # type: ignore[arg-type]
        group.dimensions[dimension] = size
        group.create_variable(dimension, (dimension,), data=np.arange(size))
    return group


def _add(group: Any, name: str, dimension: str, draws: Mapping[str, Floats]) -> Any:
    group.dimensions[dimension] = len(draws)
    group.create_variable(dimension, (dimension,), h5py.string_dtype())[:] = list(draws)
    values = np.stack(list(draws.values()), axis=-1)
    return group.create_variable(name, ("chain", "draw", dimension), data=values)


def _unwrapped(degrees: Floats) -> Floats:
    """Cut the circle opposite the mean, so that a trans bond does not look like two modes."""
    mean = np.degrees(np.angle(np.exp(1j * np.radians(degrees)).mean()))
    return (degrees - mean + 180) % 360 - 180 + mean
