import json
import threading

import numpy as np
import pytest

import workbench as wb
from workbench.core.errors import InputError
from workbench.core.progress import progress
from workbench.study.followers_index import FollowerIndex
from workbench.widgets import base, markup, tokens
from workbench.widgets.explorer import Explorer

MARKUP = '<i>"x"</i>'


@pytest.mark.parametrize(
    "piece",
    [
        tokens.token_chip(MARKUP.encode(), tooltip=MARKUP),
        markup.note(MARKUP),
        markup.table([{MARKUP: MARKUP, "stage": MARKUP}]),
        markup.answer(MARKUP, MARKUP, numbers={MARKUP: MARKUP}, sources={"measured": MARKUP}),
        markup.join([MARKUP]),
    ],
)
def test_text_stays_text(piece):
    assert "<i>" not in piece._repr_html_() and "&lt;i&gt;&#34;x" in piece._repr_html_()


def test_previous_and_next_stop_at_the_ends():
    choice, buttons = base.steps("abc")
    back, forward, _ = buttons.children
    assert back.disabled and not forward.disabled
    for _ in range(3):
        forward.click()
    assert choice.value == "c" and forward.disabled and not back.disabled
    back.click()
    assert choice.value == "b"


def test_a_run_reports_progress_stops_and_can_run_again():
    reported, results, endless = threading.Event(), [], [True]

    def work():
        with progress("Counting", 4) as bar:
            while endless:
                bar.move_to(1)
                reported.set()
                threading.Event().wait(0.01)
        return "result"

    run = base.RunButton("Go", work, results.append)
    run.button.click()
    assert reported.wait(60)
    assert (run.button.description, run.bar.value) == ("Stop", 0.25)
    run.button.click()
    run.wait(60)
    assert (run.button.description, results) == ("Go", []) and "Stopped" in run.status.value
    endless.clear()
    run.button.click()
    run.wait(60)
    assert results == ["result"] and not run.status.value


@pytest.mark.parametrize(("error", "shown"), [(InputError, ">no<"), (KeyError, "Unexpected Key")])
def test_a_failed_run_says_why_in_place(error, shown):
    def work():
        raise error("no")

    run = base.RunButton("Go", work, print)
    run.start()
    run.wait(60)
    assert shown in run.message.value and not run.running


def test_the_explorer_adds_a_file_once_and_survives_a_bad_one(tmp_path):
    explorer = Explorer(FollowerIndex([1, 2, 3, 1, 2, 4]), "1 2")
    assert "2 different tokens" in explorer.found.value
    np.save(tmp_path / "mine.npy", [1, 2, 9, 1, 2, 9])
    for name in ("mine.npy", "mine.npy", "absent"):
        explorer.path.value = str(tmp_path / name)
        explorer.add.start()
        explorer.add.wait(60)
    assert "no corpus" in explorer.add.message.value
    assert len(explorer.view.figure.data) == 3
    assert "1 different token<" in explorer.found.value
    explorer.words.value = "1"
    assert "two token ids" in explorer.message.value and not explorer.found.value


def test_the_explorer_compares_tokenizers_and_opens_a_cache(tmp_path, small_description):
    (tmp_path / "cats.txt").write_text("See the cat sit, and the cat run, and the cat run.\n")
    explorer = Explorer(FollowerIndex(tmp_path / "cats.txt"), "the cat")
    assert "seen 3 times" in explorer.found.value

    explorer.path.value = str(wb.build_cache(tmp_path / "cats.txt", tmp_path / "cats.bin").path)
    explorer.add.start()
    explorer.add.wait(120)
    assert "seen 3 times" in explorer.found.value
    assert "does not name its tokenizer" in explorer.found.value

    explorer.chosen.value, explorer.path.value = 0, ""
    (tmp_path / "another.json").write_text(json.dumps(small_description))
    explorer.tokenizer.value = str(tmp_path / "another.json")
    explorer.add.start()
    explorer.add.wait(120)
    assert "another" in explorer.view.figure.data[2].name


def test_the_explorer_takes_paths_and_words_as_people_type_them(tmp_path):
    name = "notes-with-a-name-far-too-long-for-a-legend.txt"
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).write_text(f"See the cat {folder}, and the cat run.\n")
    explorer = Explorer(FollowerIndex(tmp_path / "a" / name), "the cat ")
    assert "seen 2 times" in explorer.found.value

    def enter(typed):
        explorer.path.value = typed
        explorer.path._handle_custom_msg({"event": "submit"}, [])
        explorer.add.wait(60)

    for _ in range(2):
        enter(f' "{tmp_path / "b" / name}" ')
    assert [index.name for index in explorer.indexes] == [name, f"b/{name}"]
    assert explorer.view.figure.data[1].name.replace("<br>", " ").startswith(f"b/{name}")
    (tmp_path / "b" / "picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(99))
    enter(f"'{tmp_path / 'b'}'")
    assert "skipping 1" in explorer.add.message.value
