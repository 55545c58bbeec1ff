import pytest

import workbench as wb
from workbench.core.errors import InputError, WorkbenchWarning

IDS = [1, 2, 3, 1, 2, 4]
WRITERS = {
    "build": lambda path: wb.build_cache(IDS, path, format="constmap"),
    "convert": lambda path: wb.convert_cache(wb.build_cache(IDS), path, format="native"),
    "merge": lambda path: wb.merge_caches([wb.build_cache(IDS)], path),
    "save_dynamic": lambda path: wb.Drafter().save_dynamic(path),
}


@pytest.mark.filterwarnings("error:.*not written by", "ignore:.*is empty")
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_anothers_file_is_moved_aside_and_our_own_is_replaced(write, tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Chapter one, in which nothing is lost.")
    with pytest.warns(WorkbenchWarning, match=r"thesis\.kept-1\.txt"):
        write(path)
    write(path)
    assert (tmp_path / "thesis.kept-1.txt").read_text().startswith("Chapter one")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_link_is_moved_aside_and_its_file_stays(tmp_path):
    (blob := tmp_path / "blob").write_bytes(b"GGUF weights")
    (link := tmp_path / "model.gguf").symlink_to(blob)
    with pytest.warns(WorkbenchWarning, match="kept-1"):
        wb.build_cache(IDS, link)
    assert blob.read_bytes() == (tmp_path / "model.kept-1.gguf").read_bytes() == b"GGUF weights"


def test_a_build_that_fails_moves_nothing(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Chapter one")
    with pytest.raises(InputError, match="too short"):
        wb.build_cache([1], path)
    assert list(tmp_path.iterdir()) == [path]
