"""The memory that a job may use, so that one too large is refused and never killed."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from ensemblage.exceptions import InputError

GIGABYTE = 10**9
_USABLE_SHARE = 0.9  # of what is free; the rest is for the interpreter and small temporaries
_UNKNOWN = 8 * GIGABYTE  # where the system does not say
_THREAD_ADDRESSES = 0.6 * GIGABYTE  # stacks, buffers and compiled code count against `ulimit -v`


def _kilobytes(file: str, field: str) -> int:
    (value,) = re.findall(rf"^{field}:\s+(\d+)", Path(file).read_text(), re.MULTILINE)
    return 1024 * int(value)


def _linux_limits() -> list[float]:
    """What is left of the machine, of the container or batch job, and of the address space."""
    import resource

    limits = [_USABLE_SHARE * _kilobytes("/proc/meminfo", "MemAvailable")]
    resident = _kilobytes("/proc/self/status", "VmRSS")
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # no such controller, or the limit is "max"
                limit = Path(f"/sys/fs/cgroup/{controllers}/{folder}/{name}").read_text()
                limits.append(_USABLE_SHARE * (int(limit) - resident))
    for kind, field in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        limit = resource.getrlimit(kind)[0]  # type: ignore[assignment]
        if limit != resource.RLIM_INFINITY:
            spent = _kilobytes("/proc/self/status", field)
            limits.append(int(limit) - spent - _THREAD_ADDRESSES)
    return limits


def memory_budget(gigabytes: float | None = None) -> int:
    """Return the bytes that a job may still allocate: the user's figure, or what is free."""
    if gigabytes is not None:
        return int(gigabytes * GIGABYTE)
    free: float = _UNKNOWN
    with suppress(OSError, ValueError, AttributeError):
        free = _USABLE_SHARE * os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if sys.platform == "linux":
            free = min(_linux_limits())
    return max(0, int(free))


def require_memory(
    needed: int, budget: int, what: str, remedy: str = "keep fewer with --thin, or raise --memory"
) -> None:
    """Refuse a job that does not fit."""
    if needed > budget:
        raise InputError(
            f"{what} need {needed / GIGABYTE:.3g} GB of memory, and the budget is "
            f"{budget / GIGABYTE:.3g} GB; {remedy}"
        )
