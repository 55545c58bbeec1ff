import nbclient
import nbformat
import pytest

import workbench as wb


def test_our_warning_is_a_note_and_another_s_is_left_alone(tmp_path):
    (tmp_path / "<empty>.bin").touch()
    ours = "import warnings, workbench as wb; cache = wb.open_cache('<empty>.bin')"
    sources = (ours, f"{ours}\n{ours}", "warnings.warn('theirs')")
    cells = [nbformat.v4.new_code_cell(code) for code in sources]
    notebook = nbclient.execute(nbformat.v4.new_notebook(cells=cells), cwd=tmp_path, timeout=60)
    [first], [again], [theirs] = (cell.outputs for cell in notebook.cells)
    for output in (first, again):
        assert "wb-note" in output.data["text/html"]
        assert "&lt;empty&gt;.bin is empty" in output.data["text/html"]
    assert theirs.name == "stderr" and "UserWarning: theirs" in theirs.text


def test_a_display_carries_its_styles_so_that_a_saved_notebook_needs_no_sheet():
    page = wb.widgets.note("Careful", "warning")._repr_html_()
    assert "border-left-color: rgb(230,159,0)" in page and "<style" not in page


@pytest.mark.parametrize(("topic", "words"), [("stage", "choose from"), ("replay", "runs, corpus")])
def test_a_summary_says_what_it_takes(topic, words):
    with pytest.raises(wb.WorkbenchError, match=words):
        wb.widgets.summary(topic)
