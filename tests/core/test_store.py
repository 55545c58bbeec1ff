import hashlib
import os
import shutil

import pytest

from workbench.core import checksums, store
from workbench.core.errors import InputError, UnavailableError, WorkbenchWarning

pytestmark = pytest.mark.usefixtures("empty_cache")

STUCK_WRITER = """
    import sys
    from workbench.core import store
    with store.atomic_write(sys.argv[1]) as path:
        path.write_text("new")
        print("writing", flush=True)
        sys.stdin.readline()
"""


def entry(content="content", **options):
    return store.stored("things", "key", ".txt", lambda path: path.write_text(content), **options)


def test_killed_writer_leaves_the_old_file_and_the_next_write_clears_up(tmp_path, python):
    target = tmp_path / "out"
    target.write_text("old")
    writer = python(STUCK_WRITER, target)
    assert writer.stdout.readline() == "writing\n"
    writer.kill()
    writer.wait()
    assert target.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2
    with store.atomic_write(target) as path:
        path.write_text("next")
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_text() == "next"


def test_live_writer_is_left_alone(tmp_path, python):
    writer = python(STUCK_WRITER, tmp_path / "theirs")
    writer.stdout.readline()
    with store.atomic_write(tmp_path / "ours") as path:
        path.write_text("ours")
    writer.communicate("\n")
    assert (tmp_path / "theirs").read_text() == "new"


def test_write_that_runs_out_of_room_names_the_file_and_keeps_it(tmp_path, python):
    target = tmp_path / "out"
    target.write_text("old")
    script = """
        import resource, sys
        from workbench import WorkbenchError
        from workbench.core import store
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            with store.atomic_write(sys.argv[1]) as path:
                path.write_bytes(bytes(5000))
        except WorkbenchError as error:
            print(error)
    """
    message = python(script, target).communicate()[0]
    assert str(target) in message and "disk space" in message
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_write_keeps_a_link_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    with store.atomic_write(link) as path:
        path.write_text("new")
    assert link.is_symlink() and real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(("name", "cause"), [("absent/out", "no folder"), (".", "is a folder")])
def test_bad_target_is_refused_before_any_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), store.atomic_write(tmp_path / name):
        pytest.fail("the block ran")


def test_entry_is_made_once():
    assert entry("first") == entry("second")
    assert entry().read_text() == "first"


@pytest.mark.parametrize("damaged", ["", "cont", "CONTENT", "content and more"])
def test_damaged_entry_is_rebuilt(damaged):
    entry().write_text(damaged)
    with pytest.warns(WorkbenchWarning, match="damaged"):
        assert entry().read_text() == "content"


def test_a_large_entry_is_checked_once_and_again_when_it_changes(monkeypatch):
    path = entry("a" * 2_000_000)
    os.utime(path, (1, 1))
    entry()
    with monkeypatch.context() as patch:
        read, crc32 = [], checksums.crc32
        patch.setattr(checksums, "crc32", lambda file: read.append(file) or crc32(file))
        assert entry() == path
        assert path not in read
    path.write_text("b" * 2_000_000)
    with pytest.warns(WorkbenchWarning, match="damaged"):
        assert entry().read_text() == "content"


def test_entry_that_fails_its_check_is_rebuilt():
    entry("first")
    with pytest.warns(WorkbenchWarning):
        assert entry("second", check=lambda path: False).read_text() == "second"


def test_failed_entry_is_not_kept():
    def interrupted(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.stored("things", "key", ".txt", interrupted)
    assert entry("whole").read_text() == "whole"


def test_a_copy_of_the_folder_is_used(empty_cache, tmp_path, monkeypatch):
    entry()
    monkeypatch.setenv("WORKBENCH_CACHE", str(shutil.copytree(empty_cache, tmp_path / "copy")))
    assert entry("made again").read_text() == "content"


def test_two_processes_make_an_entry_once(python):
    script = """
        import sys, time
        from workbench.core import store
        def make(path):
            print("made")
            time.sleep(0.3)
            path.write_text("whole")
        print("ready", flush=True)
        sys.stdin.readline()
        print(store.stored("things", "key", ".txt", make).read_text())
    """
    both = [python(script), python(script)]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        print(file=process.stdin, flush=True)
    assert sorted(process.stdout.read() for process in both) == ["made\nwhole\n", "whole\n"]


def test_remembered_hash_follows_the_content(tmp_path):
    file = tmp_path / "large"
    for letter in (b"a", b"b"):
        file.write_bytes(letter * 2_000_000)
        os.utime(file, (1, 1))
        assert store.file_hash(file) == hashlib.sha256(letter * 2_000_000).hexdigest()
    assert len(list((store.cache_dir() / "facts").glob("*.json"))) == 2


def test_unusable_cache_folder_names_the_remedy(empty_cache):
    empty_cache.write_text("a file")
    with pytest.raises(UnavailableError, match="WORKBENCH_CACHE"):
        entry()


def test_a_file_that_is_not_ours_is_moved_aside_each_time(tmp_path):
    path = tmp_path / "thesis.txt"
    for text, is_ours in [("one", lambda _: False), ("two", lambda p: int(p.read_text()))]:
        path.write_text(text)
        with pytest.warns(WorkbenchWarning, match=r"now thesis\.kept-\d\.txt"):
            store.make_way(path, is_ours)
    store.make_way(path, lambda _: False)
    path.write_text("3")
    store.make_way(path, lambda p: int(p.read_text()))
    found = {file.name: file.read_text() for file in tmp_path.glob("thesis*")}
    assert found == {"thesis.txt": "3", "thesis.kept-1.txt": "one", "thesis.kept-2.txt": "two"}
