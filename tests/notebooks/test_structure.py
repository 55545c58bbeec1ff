import ast
import re
import sys

import nbformat
import pytest

from tests.support import ROOT

PATHS = sorted(ROOT.glob("notebooks/*.ipynb"))
each_notebook = pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)


def read(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    return notebook


def test_they_are_numbered_without_gaps():
    assert PATHS[0].stem == "01_start_here"
    assert [path.name[:3] for path in PATHS] == [f"{n:02}_" for n in range(1, len(PATHS) + 1)]


def test_each_is_run_by_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/notebooks/test_*.py"))
    assert set(re.findall(r'(?:name = |code_of\()"(\d\d_\w+)"', tests)) == {p.stem for p in PATHS}


@each_notebook
def test_it_opens_with_its_number_and_question(path):
    first = read(path).cells[0]
    assert first.cell_type == "markdown"
    assert re.fullmatch(rf"# {int(path.name[:2])}\. .*\?", first.source.splitlines()[0])


@each_notebook
def test_it_ends_with_a_link_to_the_next_and_no_link_is_dead(path):
    cells = read(path).cells
    following = PATHS[(PATHS.index(path) + 1) % len(PATHS)]
    assert cells[-1].cell_type == "markdown" and f"]({following.name})" in cells[-1].source
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    # An installed copy has the notebooks beside it, and nothing else.
    targets = set(re.findall(r"\]\((?!https?:|#)([^)#]+)", prose))
    assert targets <= {other.name for other in PATHS}


@each_notebook
def test_it_is_saved_without_outputs(path):
    notebook = read(path)
    assert notebook.metadata.kernelspec.name == "python3" and "widgets" not in notebook.metadata
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)


@each_notebook
def test_it_uses_only_the_public_api(path):
    imported = set()
    for cell in read(path).cells:
        if cell.cell_type == "code" and not cell.source.startswith("%"):
            for node in ast.walk(ast.parse(cell.source)):
                if isinstance(node, ast.Import):
                    imported.update(alias.name for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    imported.add(node.module)
    assert "workbench" in imported
    assert imported - sys.stdlib_module_names <= {"workbench", "polars", "numpy"}


@each_notebook
def test_its_cells_show_the_idea_and_leave_the_plumbing_to_the_package(path):
    for cell in read(path).cells:
        if cell.cell_type == "code" and not cell.source.startswith("%"):
            nodes = list(ast.walk(ast.parse(cell.source)))
            assert not any(isinstance(node, ast.Try) for node in nodes)
            assert "WORKBENCH_QUICK" not in cell.source
            # A string of C counts as one line of Python.
            assert len({node.lineno for node in nodes if hasattr(node, "lineno")}) <= 12
