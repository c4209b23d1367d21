import os

import pytest

from etree.errors import ETreeError
from etree.utils import limits
from etree.utils.files import atomic_write, check_writable


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "Full"), ETreeError)]
)
def test_a_failed_write_leaves_the_earlier_file_intact(saved, failure, raised):
    path = saved("earlier")
    with pytest.raises(raised), atomic_write(path) as file:
        file.write(b"later")
        raise failure
    assert [entry.read_text() for entry in path.parent.iterdir()] == ["earlier"]


def test_links_and_permissions_are_kept(saved):
    path = saved("earlier")
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write(b"later")
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "later", 0o600)


def test_a_pipe_is_written_in_place():
    read_descriptor, write_descriptor = os.pipe()
    check_writable(f"/dev/fd/{write_descriptor}")
    with atomic_write(f"/dev/fd/{write_descriptor}") as file:
        file.write(b"through")
    assert os.read(read_descriptor, 99) == b"through"
    os.close(read_descriptor)
    os.close(write_descriptor)


def test_an_unwritable_path_is_detected_without_creating_a_file(tmp_path):
    check_writable(tmp_path / "result.json")
    for path in (tmp_path, tmp_path / "absent" / "result.json", tmp_path / ("long" * 99)):
        with pytest.raises(ETreeError, match="Cannot write"):
            check_writable(path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "max",
                "pod/memory.max": 500 << 20,
                "pod/memory.current": 400 << 20,
                "pod/memory.stat": f"inactive_file {100 << 20}",
                "pod/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/job\n3:cpu:/job",
            {
                "memory/memory.limit_in_bytes": 300 << 20,
                "memory/memory.usage_in_bytes": 100 << 20,
                "cpu/job/cpu.cfs_quota_us": 100000,
                "cpu/job/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_defaults_follow_the_container(saved, tmp_path, monkeypatch, membership, files):
    for name, content in files.items():
        saved(str(content), name)
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", saved(membership, "membership"))
    assert (limits.get_default_memory_limit(), limits.get_available_core_count()) == (100 << 20, 1)


def test_a_directory_that_is_unreadable_is_not_reported_as_missing(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ETreeError, match="symbolic links"):
        check_writable(tmp_path / "loop" / "result.json")
