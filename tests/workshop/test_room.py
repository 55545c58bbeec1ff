import json
import re
import shutil
import zipfile

import workbench as wb
from tests.support import ROOT, run_cli
from workbench.publish.workshop.hand_ins import Pile
from workbench.publish.workshop.room import attendees


def hand_in(number, name=None):
    return json.dumps(
        {
            "format": "workbench-hand-in",
            "version": 1,
            "name": name or f"Attendee {number}",
            "measured_in": "python" if number % 3 else "browser",
            "predictions": {"2": number, "3": "nocopy"},
            "machine": {"label": f"Test machine {number}"},
            "inputs": {"corpus": {"name": "c", "hash": "abc"}},
            "stages": [
                {
                    "stage": stage,
                    "repeat": r,
                    "static_mb": 1,
                    "us_per_drafted": (90 + r) / (1 + at * number),
                }
                for at, stage in enumerate(wb.STAGES)
                for r in range(3)
            ],
            "followers": [{"corpus": "c", "followers": n, "lookups": n} for n in (1, 3)],
        }
    )


def test_an_untidy_folder_gives_one_page(tmp_path):
    folder, page = tmp_path / "in", tmp_path / "room.html"
    shutil.copytree(ROOT / "data" / "recorded", folder / "saved")
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        for number in range(1, 23):
            archive.writestr(f"x/{number}.json", hand_in(number))
        archive.writestr("__MACOSX/x/._1.json", "litter")
    for name, text in {
        "copy.json": hand_in(1),
        "twin.json": hand_in(23, "Attendee 2"),
        "cut.json": hand_in(5)[:99],
        "markup.json": hand_in(24, "<b>" + "W" * 500),
        "bad.zip": "no",
    }.items():
        (folder / name).write_text(text)
    page.write_text("mine")
    assert "kept-1" in run_cli("room", folder, "-o", page).stderr
    assert "Skipped in/bad.zip" in run_cli("room", folder, "-o", page).stderr
    assert [path.read_text() for path in tmp_path.glob("*kept*")] == ["mine"]
    html = page.read_text()
    for expected in (
        "The room: 25 people",
        "Attendee 2 (2 of 2)",
        "&lt;b&gt;W",
        'middle guess was <b class="guess">12.5%',
    ):
        assert expected in html
    assert html.count("<li>Skipped") == 3
    native, browser = html.split("measured natively")[1].split("measured in a browser")
    assert "Test machine 3<" in browser and "Test machine 3<" not in native


def room(folder, *records):
    """The page's words, and the people on it."""
    for at, record in enumerate(records):
        (folder / f"{at}.json").write_text(json.dumps(json.loads(hand_in(1)) | record))
    assert run_cli("room", folder, "-o", folder / "room.html").returncode == 0
    page = (folder / "room.html").read_text().partition("<main>")[2]
    return " ".join(re.sub("<[^>]+>", "", page).split()), attendees(Pile([folder]))


def test_guesses_stand_against_the_truth_and_impossible_ones_are_named(tmp_path):
    guessed = [(10, "nocopy", 1000), ("30 %", "precheck", 0.5), ("12,5", "NoCopy", 2), (640, 1, 9)]
    records = [
        {"name": f"Attendee {at}", "predictions": dict(zip("234", guesses, strict=True))}
        for at, guesses in enumerate(guessed)
    ]
    words, _ = room(tmp_path, *records)
    assert "The middle guess was 12.5%. The room found 25%." in words
    assert "no possible answer: 640%." in words
    assert "2 of 4 guessed what the room found: nocopy." in words
    assert "1,000%" in words and "e+0" not in words and not re.search(r"\.[A-Z]", words)
    chart = (tmp_path / "room.html").read_text().split('id="exercise-2"')[1].split("</section>")[0]
    assert chart.count("<i></i>") == 3 and '"rule" style="left: 25.0%"' in chart


def test_one_person_counts_once_with_their_latest_guesses(tmp_path):
    browser = {"measured_in": "browser", "machine": {"label": "Safari, in a browser"}}
    words, [person] = room(
        tmp_path,
        {"name": "attendee a", "saved": "2026-12-30T10:05", "predictions": {"2": 20}, "stages": []},
        {"name": "Attendee A", "saved": "2026-12-30", "predictions": {"2": 70, "3": "constmap"}},
        {"name": "attendee a", "predictions": {"2": 5, "5": 1.5}, **browser},
    )
    assert person.predicted == {"2": 20, "3": "constmap", "5": 1.5}
    assert person.timing.speed_up.value == 6 and not person.in_browser
    assert "The room: 1 person" in words and "3 files, and counts once" in words
