"""The sample was written by the model picker of 9e11d40."""

import shutil
from pathlib import Path

import workbench as wb


def test_version_1_is_still_the_pick(empty_cache):
    empty_cache.mkdir()
    sample = Path(__file__).with_name("picked_model") / "version_1.json"
    shutil.copy(sample, empty_cache / "picked-model.json")
    assert wb.widgets.model_picker().value == "~/models/my model.gguf"
