"""How many cores this process may keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may run on, or its container's CPU quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota()))


def cpu_quota(root: Path = Path("/")) -> float:
    """In cores, the least quota of this process's cgroup and its parents. Infinite if none."""
    quota = math.inf
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                # In a container, the group's own folder may be mounted as the topmost.
                own = Path(group.lstrip("/"))
                mount = root / "sys/fs/cgroup" / ("cpu" if controllers else "")
                quota = min(quota, *(_quota_in(mount / each) for each in (own, *own.parents)))
    return quota


def _quota_in(folder: Path) -> float:
    for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # cgroup v2 and v1
        with suppress(OSError, ValueError):  # no quota is "max" in v2, and -1 in v1
            allowed, period = map(int, " ".join((folder / f).read_text() for f in files).split())
            if allowed > 0:
                return allowed / period
    return math.inf
