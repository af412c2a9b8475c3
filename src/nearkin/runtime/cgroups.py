"""The memory that a Linux container or service may still take, which psutil does not see."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# The mount, the files of limit and usage, and the prefix of the totals in memory.stat.
_VERSION_2 = "sys/fs/cgroup", "memory.max", "memory.current", ""
_VERSION_1 = "sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"


def room_in_cgroups(root: Path) -> Iterator[int]:
    """The bytes left under each limit on this process, in the file system at `root`.

    Pages that cache a file, as those of a memory map do, can be dropped and so count as free.
    """
    for (mount, limit, usage, prefix), group in _groups(root):
        # A container sees its own group at the mount, whatever its path is on the host.
        for folder in (root / mount / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # no such group, or one whose limit is "max"
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                cached = (int(stat.get(f"{prefix}{k}_file", 0)) for k in ("active", "inactive"))
                yield max(free + sum(cached), 0)


def _groups(root: Path) -> Iterator[tuple[tuple[str, str, str, str], Path]]:
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                yield _VERSION_1 if controllers else _VERSION_2, Path(path.lstrip("/"))
