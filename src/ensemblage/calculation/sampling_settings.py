"""The choices that decide what `infer` draws. A stored run can be continued only under its own."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args

from ensemblage.exceptions import InputError
from ensemblage.lanes.types import LANES
from ensemblage.model.choices import ErrorsName, PriorName, Scheme

LEAST_RUNS = 2
MOST_DEFAULT_RUNS = 8
MOST_RUNS = 64
MOST_REPLICAS = 256


@dataclass(frozen=True)
class Sampling:
    seed: int
    runs: int
    replicas: int = LANES
    prior: PriorName = "statistical"
    errors: ErrorsName = "robust"
    tempering: Scheme = "power"

    def __post_init__(self) -> None:
        if not LEAST_RUNS <= self.runs <= MOST_RUNS:
            raise InputError(f"runs must be from {LEAST_RUNS} to {MOST_RUNS}, got {self.runs}")
        if self.replicas not in range(LANES, MOST_REPLICAS + 1, LANES):
            raise InputError(
                f"replicas must be a multiple of {LANES} up to {MOST_REPLICAS}, got {self.replicas}"
            )
        for name, kind in (("prior", PriorName), ("errors", ErrorsName), ("tempering", Scheme)):
            if getattr(self, name) not in (choices := get_args(kind)):
                raise InputError(
                    f"{name} must be {' or '.join(choices)}, got {getattr(self, name)!r}"
                )

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Sampling":
        return cls(
            **{each.name: settings[each.name] for each in fields(cls) if each.name in settings}
        )
