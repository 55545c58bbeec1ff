import json
import shutil
import zipfile

import workbench as wb
from tests.support import ROOT, run_cli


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
        "Hand-ins: 25.",
        "skipped: 3.",
        "Attendee 2 (2 of 2)",
        "&lt;b&gt;W",
        "median 12.5%",
    ):
        assert expected in html
    native, browser = html.split("measured natively")[1].split("measured in a browser")
    assert "Test machine 3<" in browser and "Test machine 3<" not in native


def test_many_runs_give_a_count_of_each_claims_verdicts(tmp_path):
    for number in range(5):
        shutil.copytree(ROOT / "data" / "recorded", tmp_path / str(number))
    brief, whole = (run_cli("claims", str(tmp_path), *more).stdout for more in ([], ["--all"]))
    assert "verdicts of 5 runs" in brief and whole.count("\nMeasured on") == 4
