import json

import pytest

import workbench as wb
from tests.models import tiny
from workbench.core.errors import InputError, UnavailableError
from workbench.core.progress import progress
from workbench.text import hub


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("LLAMA_CACHE", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / ".ollama/models"))
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "ours"))
    monkeypatch.setattr(hub, "download", lambda *names: pytest.fail(f"downloaded {names}"))
    return tmp_path


def place(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return tiny.tiny_llama(path)


def pulled_by_ollama(home):
    layer = {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{'a' * 64}"}
    manifest = home / ".ollama/models/manifests/registry.ollama.ai/library/llama3.2/latest"
    manifest.parent.mkdir(parents=True)
    manifest.write_text(json.dumps({"layers": [layer]}))
    return place(home / f".ollama/models/blobs/sha256-{'a' * 64}")


def test_the_picker(home):
    blob = pulled_by_ollama(home)
    picker = wb.widgets.model_picker()
    assert picker.value is None
    picker.choice.index = 1
    assert picker.choice.label.startswith("llama3.2:latest (Ollama")
    assert wb.model(picker.value).path == blob
    picker.choice.index = 2
    picker.typed.value = " '~/my model.gguf' "
    assert picker.value == "~/my model.gguf"


def test_the_pick_outlasts_the_picker(home):
    blob = pulled_by_ollama(home)
    first = wb.widgets.model_picker()
    assert "demonstration" in first.choice.label
    first.choice.index = 1
    second = wb.widgets.model_picker()
    assert second.choice.index == 1 and wb.model(second.value).path == blob
    blob.unlink()
    with pytest.raises(InputError, match="no model"):
        wb.model(wb.widgets.model_picker().value)
    second.choice.index = 0
    assert wb.widgets.model_picker().value is None
    second.choice.index = 1
    for file in (home / "ours").rglob("*.json"):
        file.write_text("[")
    assert wb.widgets.model_picker().value is None


def test_one_click_fetches_a_real_model_or_says_why_not(home, monkeypatch):
    def offline(*names):
        raise UnavailableError("Check the network.")

    def download(repo, name):
        with progress("Downloading", 4) as bar:
            bar.advance()
            shown.append(picker.fetch.bar.value)
        return place(home / ".cache/huggingface/hub/models--a--b/snapshots/1" / name)

    def click(transfer):
        monkeypatch.setattr(hub, "download", transfer)
        picker.fetch.button.click()
        picker.fetch.wait()

    picker, shown = wb.widgets.model_picker(), []
    assert "(1.1 GB)" in picker.fetch.button.description
    click(offline)
    assert "Check the network." in picker.fetch.message.value and picker.value is None
    for _ in range(2):
        click(download)
    assert shown[0] == 0.25 and not picker.fetch.message.value
    assert len(picker.choice.options) == 3
    assert wb.model(wb.widgets.model_picker().value).name == "qwen2.5-1.5b-instruct-q4_k_m"


def test_a_notebook_keeps_the_model_that_it_shows(home, monkeypatch):
    def picker_of(notebook):
        monkeypatch.setenv("JPY_SESSION_NAME", notebook)
        return wb.widgets.model_picker()

    blob = pulled_by_ollama(home)
    assert picker_of("04.ipynb").value is None
    picker_of("05.ipynb").choice.index = 1
    assert picker_of("04.ipynb").value is None
    assert picker_of("05.ipynb").value == picker_of("06.ipynb").value == str(blob)
