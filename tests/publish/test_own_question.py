"""Several corpora and tokenizers, from measuring to a reader's redrawing of the figure."""

import json

import numpy as np
import pytest

import workbench as wb
from tests.support import reference_file, run_cli
from workbench.core.errors import InputError, WorkbenchWarning
from workbench.plot import catalogue

# In the first, 1 2 has two followers and the other three 2-grams have one.
CORPORA = {"mixed": [1, 2, 3, 1, 2, 4], "forked": [1, 1, 1, 2]}


def test_each_corpus_has_its_own_share_under_its_own_name():
    bars = wb.plot.single_followers(wb.followers(CORPORA), published=False).data
    assert [(bar.name.split()[0], round(bar.x[0])) for bar in bars] == [
        ("mixed", 67),
        ("forked", 0),
    ]


def test_results_hold_the_hash_of_every_corpus_and_tokenizer(tmp_path):
    texts = {"cats": "the cat sat on the mat\n", "猫": "猫が座った。猫が走った。\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text * 5)
    corpora = {name: wb.corpus(tmp_path / name) for name in texts}
    tokenizers = {"usual": wb.tokenizer(), "Qwen": wb.tokenizer(reference_file("qwen2-vocab.gguf"))}
    counts = wb.followers(corpora, tokenizers=tokenizers)
    assert len(wb.plot.followers(counts, published=False).data) == 4
    run = wb.load_results(wb.save_results(tmp_path / "run", {"followers": counts})).runs[0]
    expected = {name: corpus.content_hash for name, corpus in corpora.items()}
    expected |= {name: tokenizer.fingerprint for name, tokenizer in tokenizers.items()}
    assert {i["name"]: i["hash"] for i in run.record("followers")["inputs"].values()} == expected


def test_timings_of_several_corpora_are_drawn_apart_and_never_pooled(ids_file, tmp_path):
    corpora = {"forwards": ids_file, "backwards": np.load(ids_file)[::-1]}
    runs = wb.benchmark(corpora, stages=["precheck", "tuned"], ctx=512, repeats=1)
    dots = {t.name: list(t.x) for t in wb.plot.stages(runs).data if t.customdata}
    for name in corpora:
        own = runs.filter(corpus=name).sort("static_mb", "stage")["us_per_drafted"].tail(2)
        assert dots[name] == pytest.approx(own.to_list())
    panels = [note.text for note in wb.plot.stages_by_size(runs).layout.annotations]
    assert panels == ["<b>forwards</b>", "<b>backwards</b>", "<b>published</b>"]
    results = wb.load_results(wb.save_results(tmp_path, {"stages": runs}))
    exhibits = catalogue.exhibits(results, source="measured")
    assert {e.name for e in exhibits} == {"stages", "drafting", "load", "memory", "merges"}
    assert "corpus forwards / backwards" in exhibits[0].caption


@pytest.mark.filterwarnings("ignore:Wrote HTML")
def test_a_reader_redraws_the_restyled_figure_with_one_command(tmp_path, no_chrome):
    counts, post = wb.followers(CORPORA), tmp_path / "post"
    wb.save_results(post, {"followers": counts})
    figure = wb.plot.single_followers(counts).update_layout(title="Mine", colorway=["red", "tan"])
    written = wb.save_figure(figure, post / "mine", caption="My words", width=500)
    run = run_cli("figures", post, "-o", tmp_path / "again", "--only", "mine,single-followers")
    assert run.returncode == 0, run.stderr
    assert [
        p for p in written if (tmp_path / "again" / p.name).read_bytes() != p.read_bytes()
    ] == []
    assert json.loads((tmp_path / "again/mine.json").read_text())["caption"] == "My words"
    assert (tmp_path / "again/single-followers.html").exists()


def test_stdlib_is_said_to_be_unpinned(tmp_path):
    small = wb.corpus("stdlib").prefix(0.01)
    with pytest.warns(WorkbenchWarning, match="pinned corpus"):
        wb.followers({"code": small})
    wb.save_results(tmp_path, {"followers": wb.followers(small)}, corpus=small)
    [exhibit] = catalogue.exhibits(wb.load_results(tmp_path), names=["followers"])
    assert "differs between Python versions" in exhibit.caption


def test_mistakes_are_named():
    with pytest.raises(InputError, match="tokenizers by name"):
        wb.followers(CORPORA, tokenizers=["a", "b"])
    with pytest.raises(InputError, match="under each name"):
        wb.followers(CORPORA, text={"mixed": [1, 2, 3]})


def test_a_posts_folder_redraws_only_its_own_figures(tmp_path, no_chrome):
    def drawn(*options):
        run = run_cli("figures", post, "-o", tmp_path / "images", "--json", *options)
        return {figure["name"] for figure in json.loads(run.stdout)["figures"]}

    counts, post = wb.followers(CORPORA), tmp_path / "post"
    wb.save_results(post, {"followers": counts})
    of_the_table = {"followers", "followers-cumulative", "follower-tail", "single-followers"}
    assert drawn() == of_the_table
    with pytest.warns(WorkbenchWarning, match="Wrote HTML"):
        wb.save_figure(wb.plot.followers(counts, cumulative=True), post / "mine")
    assert drawn() == {"mine"}
    assert drawn("--all") == {"mine", *of_the_table}
