"""The WebAssembly build against the native library."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.drafting.walk import Walker, first_settings
from workbench.publish.site import views
from workbench.widgets import scripts
from workbench.widgets.steppers.draft_stepper import EXAMPLES

pytestmark = pytest.mark.browser


@pytest.fixture
def built(page):
    """The page has `engine` and `walker`. This is the native cache of the same ids."""
    modules = [scripts.bundle(f"publish/site/scripts/{name}.js") for name in ("engine", "walker")]
    page.add_script_tag(content=views.engine_script() + "".join(modules))
    ids = page.evaluate("""async () => {
        const corpus = workbenchEngine.corpus.slice(0, 200000);
        globalThis.engine = await loadEngine(workbenchEngine.wasm);
        globalThis.walker = new Walker(engine, { ...workbenchEngine, corpus });
        engine.buildStatic(walker.words.encode(corpus));
        return walker.words.encode(corpus).join();
    }""")
    return wb.build_cache(wb.corpus(json.loads(f"[{ids}]")))


def encoded(page, text):
    return np.array(page.evaluate("text => [...walker.words.encode(text)]", text), np.int32)


def test_every_stage_drafts_as_the_native_library_does(page, built):
    ids = encoded(page, views.texts()[1][:12_000]).tolist()
    limits = first_settings("", static=True)["limits"]
    with wb.Drafter(static=built) as drafter:
        native = []
        for at, token in enumerate(ids):
            drafter.append([token])
            native.append(drafter.draft(8))
            if at % 1000 == 999:
                drafter.merge()
    assert sum(map(len, native)) > len(ids)
    totals = wb.replay(ids, static=built, ctx=512, repeats=1).row(0, named=True)
    for stage in wb.STAGES:
        drafts, replayed = page.evaluate(
            """([stage, limits, ids]) => [
                (drafter) => JSON.stringify(ids.map((token, at) => {
                    engine.append(drafter, Int32Array.of(token));
                    const draft = engine.draft(drafter, 8);
                    if (at % 1000 === 999) engine.call("wb_drafter_merge", drafter);
                    return draft;
                })),
                (drafter) => engine.replay(drafter, Int32Array.from(ids), 512, 8),
            ].map((use) => engine.withDrafter(stage, { limits, static: true }, use))""",
            [stage, limits, ids],
        )
        assert json.loads(drafts) == native, stage
        assert all(replayed[n] == totals[n] for n in ("tokens", "steps", "drafted", "accepted"))


def test_the_stepper_gets_the_same_answers_from_either(page, built):
    words = SimpleNamespace(encode=lambda text: encoded(page, text), token_bytes=lambda _: b"")
    native = Walker(words, built)
    for number, (text, earlier) in enumerate(EXAMPLES.values()):
        settings = first_settings(text, static=number > 0) | {"earlier": earlier, "length": 5}
        settings["limits"]["static"] = [(1, 10 * number)]
        walk = page.evaluate("settings => walker.walk(settings)", settings)
        assert walk | {"spelt": {}} == native.walk(settings) | {"spelt": {}}
        for step in walk["passes"][::3]:
            given = [settings, step["start"], len(step["draft"]) // 2]
            rows = page.evaluate("given => walker.trace(...given).rows", given)
            assert rows == native.trace(*given)["rows"]


def test_follower_counts_are_the_native_ones(page, built):
    followers = page.evaluate("""() => engine.ngrams(
        walker.words.encode(workbenchEngine.corpus.slice(0, 200000))).followers.join()""")
    assert json.loads(f"[{followers}]") == built.ngrams()["followers"].to_list()


def test_the_words_of_any_text_join_up_to_it(page, built):
    text = "Привет, 世界です! naïve  x2\r\n\t🦜👩‍👩‍👧 ภาษา \u0301"
    words = page.evaluate(
        "text => Array.from(walker.words.encode(text), (id) => walker.words.known[id])", text
    )
    assert "".join(words) == text and {"Привет", " 世", "界", " naïve"} <= set(words)
