"""The examples in the README and docs/ work, their links lead somewhere, and the API is listed."""

import doctest
import gzip
import json
import re
import shlex
import shutil
import sysconfig
from pathlib import Path

import polars as pl
import pytest
import typer.main

import workbench as wb
from data.make import figures_page
from tests.support import ROOT, default_model, run_cli
from workbench.cli import _application

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These take minutes or need what those save, and have tests of their own.
PARSED_ONLY = {
    *("advise", "benchmark", "claims", "figures", "machine"),
    *("prepare", "report", "room", "serve", "site", "study"),
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    split = [shlex.split(line, comments=True) for line in lines]
    return [words[1:] for words in split if words and Path(words[0]).name == "workbench"]


def pages_with(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """The files that the examples suppose a reader to have."""
    text = Path(sysconfig.get_path("stdlib"), "bisect.py").read_text()
    (tmp_path / "my-notes").mkdir()
    (tmp_path / "my-notes" / "notes.txt").write_text(text)
    (tmp_path / "task.txt").write_text("Count from one to five.")
    (tmp_path / "model.gguf").symlink_to(default_model().path)
    chat = [{"role": "user", "content": "Show me bisect."}, {"role": "assistant", "content": text}]
    (tmp_path / "chats.jsonl.gz").write_bytes(
        gzip.compress(json.dumps({"messages": chat}).encode())
    )
    wb.build_cache(wb.corpus(tmp_path / "my-notes"), tmp_path / "code.bin")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKBENCH_QUICK", "1")


@pages_with(lambda page: blocks(page, "pycon"))
def test_sessions_print_what_they_show(page):
    text = "\n".join(blocks(page, "pycon"))
    session = doctest.DocTestParser().get_doctest(text, {"wb": wb}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(session).failed == 0


@pytest.mark.model
@pages_with(lambda page: blocks(page, "python"))
def test_python_examples_run(page, readers_files):
    pytest.importorskip("llama_cpp")
    names = {"wb": wb}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), names)


@pytest.mark.model
@pages_with(commands)
def test_command_examples_run(page, readers_files):
    pytest.importorskip("llama_cpp")
    group = typer.main.get_command(_application())
    for name, *arguments in commands(page):
        if name in PARSED_ONLY:
            group.commands[name].make_context(name, arguments)
        else:
            run = run_cli(name, *arguments)
            assert run.returncode == 0, run.stderr


@pages_with(Path.exists)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = target.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, target


def test_the_reference_lists_exactly_the_public_names():
    table = (
        (ROOT / "docs/reference.md")
        .read_text()
        .split("| Names | Described in |")[1]
        .split("\n\n")[0]
    )
    assert set(re.findall(r"`(\w+)`", table)) == set(wb.__all__)
    assert all(getattr(wb, name) for name in wb.__all__)


def test_the_reference_lists_every_command():
    listed = re.findall(r"^\| \[`(\w+)", (ROOT / "docs/reference.md").read_text(), re.MULTILINE)
    assert set(listed) == set(typer.main.get_command(_application()).commands)


def test_the_reference_lists_every_option():
    text = (ROOT / "docs/reference.md").read_text()
    groups = dict(re.findall(r"^- (\*\w+\*): (.*)", text, re.MULTILINE))
    rows = dict(re.findall(r"^\| \[`(\w+)(.*)", text, re.MULTILINE))
    for name, command in typer.main.get_command(_application()).commands.items():
        row = rows[name] + "".join(flags for group, flags in groups.items() if group in rows[name])
        listed = {"--json", *re.findall(r"`(-[\w-]+)", row)}
        for one in getattr(command, "commands", {name: command}).values():
            for option in (each for each in one.params if each.param_type_name == "option"):
                assert listed & {*option.opts, *option.secondary_opts}, (name, option.opts)


@pytest.mark.parametrize("package", [wb.plot, wb.widgets], ids=lambda package: package.__name__)
def test_the_reference_names_every_plot_and_widget(package):
    text = (ROOT / "docs/reference.md").read_text().split("## Plots and widgets")[1]
    assert set(package.__all__) <= set(re.findall(r"`(\w+)", text.split("\n## ")[0]))


def test_the_measurements_page_is_not_stale():
    assert figures_page.main(["--check"]) == 0


def test_the_readme_gives_a_real_share_only_where_one_was_measured():
    runs = pl.read_csv(ROOT / "data/recorded/tables/follow_up.csv").drop_nulls("stage")
    largest = runs.filter(pl.col("static_mb") == pl.col("static_mb").max())
    measured = dict(largest.group_by("stage").agg(pl.col("draft_share").median()).rows())
    table = re.findall(r"^\| (?:Stage|`\w+`) \|.*", (ROOT / "README.md").read_text(), re.MULTILINE)
    header, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in table)
    cells = {row[0]: row[header.index("Share of real generation")] for row in rows}
    shown = {stage: float(cell.removesuffix("%")) for stage, cell in cells.items() if cell}
    assert list(cells) == list(wb.STAGES)
    assert shown == {stage: float(f"{100 * share:.2g}") for stage, share in measured.items()}


def test_an_edited_figure_is_noticed_and_mended(tmp_path):
    shutil.copy(ROOT / "README.md", tmp_path)
    page = tmp_path / figures_page.PAGE
    page.parent.mkdir()
    written = (ROOT / figures_page.PAGE).read_text()
    page.write_text(written.replace("1.00×", "2.00×"))
    assert figures_page.main(["--check"], tmp_path) == 1
    assert figures_page.main([], tmp_path) == 0
    assert page.read_text() == written
    readme = tmp_path / "README.md"
    readme.write_text("Before\n<!-- headline -->old<!-- /headline -->\nAfter\n")
    steps = [["--check"], [], ["--check"]]
    assert [figures_page.main(arguments, tmp_path) for arguments in steps] == [1, 0, 0]
    assert readme.read_text().startswith("Before\n<!-- headline -->\n| Stage |")
    assert readme.read_text().endswith("\n<!-- /headline -->\nAfter\n")
    readme.write_text("No markers")
    assert figures_page.main([], tmp_path) == 2


def test_a_benchmark_must_name_its_machine(tmp_path):
    fields = 'title = "T"\ncommand = "c"\nmethod = "m"\ntable = [["a"], ["1"]]'
    (tmp_path / "new.toml").write_text(f"[[benchmark]]\n{fields}")
    with pytest.raises(wb.WorkbenchError, match=r"new\.toml.*machine"):
        figures_page.benchmarks(tmp_path)
