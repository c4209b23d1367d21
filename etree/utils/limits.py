"""Limits on input size, and the memory and cores available to a run."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
lazy import resource

lazy import psutil

lazy from etree.utils.arrays import GROWTH_FACTOR

MAX_COLUMNS = 50_000
MAX_CLASSES = 1_000
MAX_BRANCHES = 65_000  # values of a multiway attribute
MAX_DEPTH = 1_000
MAX_TASK_BYTES = 4_000_000
MAX_TASK_NESTING = 20
MAX_TASK_NODES = 500_000  # keys and values, with aliases expanded
MAX_LISTED_TREES = 1_000_000
MAX_CONDITIONS = 10_000

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_UNLIMITED = 2**62
_MIN_MEMORY_LIMIT = 64 << 20
_MEMORY_FILES = (  # the limit file, the usage file, and the key of reclaimable cache in memory.stat
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def get_default_memory_limit() -> int:
    """Return half of the bytes that are free on the machine and in the container, within `ulimit`."""
    free_bytes = min([psutil.virtual_memory().available, *_read_cgroup_free_bytes()])
    return clamp_memory_limit(max(free_bytes // 2, _MIN_MEMORY_LIMIT))


def clamp_memory_limit(memory_limit: int) -> int:
    """Lower `memory_limit`, in bytes, so that a search stops before an allocation fails under `ulimit`."""
    return min([memory_limit, *(max(free // 2, _MIN_MEMORY_LIMIT) for free in _read_rlimit_free_bytes())])


def get_available_core_count() -> int:
    """Return the number of cores that this process may use, within the container's quota."""
    return min([os.process_cpu_count() or 1, *_read_cpu_quotas(_CGROUPS, _MEMBERSHIP)])


def _read_rlimit_free_bytes() -> Iterator[int]:
    """Yield the bytes that arrays may fill under `ulimit -d` and `-v`, which also count spare capacity."""
    if sys.platform == "linux":
        for rlimit, usage_field in ((resource.RLIMIT_DATA, "data"), (resource.RLIMIT_AS, "vms")):
            if (limit := resource.getrlimit(rlimit)[0]) != resource.RLIM_INFINITY:
                yield (limit - getattr(psutil.Process().memory_info(), usage_field)) // GROWTH_FACTOR


def _read_cgroup_free_bytes() -> Iterator[int]:
    for directory, usage_file, cache_key, limit in _read_memory_limits(_CGROUPS, _MEMBERSHIP):
        for usage in _read_words(directory / usage_file):
            stat = _read_words(directory / "memory.stat")
            yield limit - int(usage) + (int(stat[stat.index(cache_key) + 1]) if cache_key in stat else 0)


@cache
def _read_memory_limits(root: Path, membership: Path) -> list[tuple[Path, str, str, int]]:
    """Cached, because reading them takes as long as a small search."""
    return [
        (directory, usage_file, cache_key, int(limit))
        for directory in _list_cgroup_directories(root, membership, "memory")
        for limit_file, usage_file, cache_key in _MEMORY_FILES
        for limit in _read_words(directory / limit_file)
        if limit.isdigit() and int(limit) < _UNLIMITED
    ]


@cache
def _read_cpu_quotas(root: Path, membership: Path) -> list[int]:
    quotas = []
    for directory in _list_cgroup_directories(root, membership, "cpu"):
        words = _read_words(directory / "cpu.max")
        words = words or _read_words(directory / "cpu.cfs_quota_us") + _read_words(
            directory / "cpu.cfs_period_us"
        )
        if len(words) == 2 and words[0].isdigit():
            quotas.append(-(-int(words[0]) // int(words[1])))
    return quotas


def _list_cgroup_directories(root: Path, membership: Path, controller: str) -> Iterator[Path]:
    """Yield the directories of this process's control group and its ancestors, whose limits also apply."""
    for line in _read_words(membership):
        controllers, _, group = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            relative = Path(group.lstrip("/"))
            yield from (root / controllers / part for part in (relative, *relative.parents))


def _read_words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
