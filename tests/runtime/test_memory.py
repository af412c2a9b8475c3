import pytest

from nearkin.runtime.cgroups import room_in_cgroups

VERSION_2 = {"memory.max": 1000, "memory.current": 990}
VERSION_1 = {"memory.limit_in_bytes": 1000, "memory.usage_in_bytes": 990}
CACHED = "anon 290\nfile 750\nshmem 50\nactive_file 300\ninactive_file 400\n"
CACHED_1 = "active_file 1\ninactive_file 1\ntotal_active_file 300\ntotal_inactive_file 400\n"


@pytest.mark.parametrize(
    ("listed", "folders", "expected"),
    [
        ("0::/", {"": VERSION_2 | {"memory.stat": CACHED}}, [710]),
        ("0::/", {"": VERSION_2 | {"memory.stat": CACHED, "memory.max": "max"}}, []),
        ("0::/", {"": VERSION_2 | {"memory.stat": "anon 1100", "memory.current": 1100}}, [0]),
        ("0::/jobs/7", {"jobs": VERSION_2 | {"memory.stat": CACHED}, "jobs/7": {}}, [710]),
        ("3:cpu:/x\n2:memory:/docker/1", {"memory": VERSION_1 | {"memory.stat": CACHED_1}}, [710]),
    ],
    ids=["version 2", "no limit", "over the limit", "a parent's limit", "version 1"],
)
def test_pages_that_can_be_dropped_count_as_free(listed, folders, expected, tmp_path):
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(listed + "\n")
    for name, files in folders.items():
        (folder := tmp_path / "sys/fs/cgroup" / name).mkdir(parents=True)
        for file, content in files.items():
            (folder / file).write_text(str(content))
    assert list(room_in_cgroups(tmp_path)) == expected


def test_other_systems_have_no_limit(tmp_path):
    assert not list(room_in_cgroups(tmp_path))
