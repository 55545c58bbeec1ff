import json
import os
import shutil
import subprocess
import sys

import gguf
import pytest

import workbench as wb
from tests.models import reference, tiny
from workbench.core.errors import InputError, UnavailableError
from workbench.models import discovery, locate
from workbench.models.llama.session import LlamaSession
from workbench.text import hub


@pytest.fixture(autouse=True)
def offline(home, monkeypatch):
    monkeypatch.setattr(hub, "download", lambda *names: pytest.fail(f"downloaded {names}"))


def place(path, **metadata):
    path.parent.mkdir(parents=True, exist_ok=True)
    return tiny.tiny_llama(path, **metadata)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def pull(home, manifest, digit):
    layers = [
        {"mediaType": "application/vnd.ollama.image.template", "digest": f"sha256:{'f' * 64}"},
        {"mediaType": "application/vnd.ollama.image.model", "digest": f"sha256:{digit * 64}"},
    ]
    write(home / ".ollama/models/manifests" / manifest, json.dumps({"layers": layers}))
    return place(home / f".ollama/models/blobs/sha256-{digit * 64}")


def header_only(path, architecture):
    writer = gguf.GGUFWriter(path, architecture)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return path


def test_every_programs_models_are_found(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    pull(home, "registry.ollama.ai/library/llama3.2/latest", "a")
    pull(home, "registry.ollama.ai/someone/tuned/q4", "b")
    pull(home, "hf.co/owner/repo/Q8_0", "c")
    place(home / ".lmstudio/models/owner/repo/studio.gguf")
    place(home / "elsewhere/owner/repo/moved.gguf")
    write(home / ".lmstudio/settings.json", json.dumps({"downloadsFolder": f"{home}/elsewhere"}))
    place(home / "Library/Caches/llama.cpp/owner_repo_cached.gguf")
    repo = home / ".cache/huggingface/hub/models--owner--re-po"
    (repo / "snapshots/abc").mkdir(parents=True)
    (repo / "snapshots/abc/linked.gguf").symlink_to(place(repo / "blobs/123"))
    found = wb.find_models()
    assert dict(found.select("name", "held_by").rows()) == {
        "llama3.2:latest": "Ollama",
        "someone/tuned:q4": "Ollama",
        "hf.co/owner/repo:Q8_0": "Ollama",
        "owner/repo/studio.gguf": "LM Studio",
        "owner/repo/moved.gguf": "LM Studio",
        "owner_repo_cached": "llama.cpp",
        "owner/re-po/linked.gguf": "hub cache",
    }
    assert set(found.select("architecture", "quantisation").rows()) == {("llama", "F32")}
    for name, path in found.select("name", "path").rows():
        assert str(wb.model(name).path) == path


def test_an_ollama_name_needs_no_tag_and_a_blob_keeps_its_name(home):
    blob = pull(home, "registry.ollama.ai/library/llama3.2/latest", "a")
    assert wb.model("Llama3.2").path == blob
    assert wb.model(blob).name == "llama3.2:latest"


def test_ollamas_newer_manifests_and_their_lists_are_read(home):
    root, blob = home / ".ollama/models", pull(home, "x/x/x/x", "a")
    (root / "manifests/x/x/x/x").rename(root / f"blobs/sha256-{'b' * 64}")
    runners = {"mlx": "c", "llamacpp": "b"}
    listed = [{"runner": name, "digest": f"sha256:{to * 64}"} for name, to in runners.items()]
    write(root / "manifests-v2/ollama.com/library/new/latest", json.dumps({"manifests": listed}))
    assert wb.find_models().select("name", "path").rows() == [("new:latest", str(blob))]


def test_a_blob_that_only_ollama_loads_is_not_listed_and_says_where_to_get_one(home):
    blob = pull(home, "registry.ollama.ai/library/seeing/latest", "a")
    place(blob, **{"vision.block_count": 2})
    assert wb.find_models().is_empty()
    with pytest.raises(InputError, match=r"only it reads.*huggingface"):
        wb.model("seeing")


@pytest.mark.parametrize("architecture", ["eagle3", "gemma4-assistant"])
def test_a_draft_head_is_no_model(home, architecture):
    with pytest.raises(InputError, match="draft head"):
        wb.model(header_only(home / "head.gguf", architecture))


def test_what_cannot_be_run_is_left_out(home):
    folder = home / ".lmstudio/models/owner/repo"
    place(folder / "embedder.gguf", pooling_type=1)
    header_only(folder / "mmproj.gguf", "clip")
    header_only(folder / "vocabulary.gguf", "llama")
    place(folder / "half-00001-of-00002.gguf")
    write(folder / "empty.gguf", "")
    (folder / "dangling.gguf").symlink_to("nowhere")
    (folder / "loop").symlink_to(folder)
    pull(home, "registry.ollama.ai/library/removed/latest", "a").unlink()
    for tag, text in enumerate(["{", "[1]", '{"layers": [3, {"mediaType": null}]}']):
        write(home / f".ollama/models/manifests/registry.ollama.ai/library/bad/{tag}", text)
    assert wb.find_models().is_empty()
    complaints = {
        "embedder": "an embedding model",
        "mmproj": "a vision projector",
        "vocabulary": "no weights",
        "half-00001-of-00002": "00002-of-00002.gguf, a part of half, is missing",
        "empty": "not a GGUF file",
    }
    for name, complaint in complaints.items():
        with pytest.raises(InputError, match=complaint):
            wb.model(folder / f"{name}.gguf")


@pytest.mark.parametrize("name", ["llama9:1b", "models/typo.gguf", "/no/such/file.gguf", "x" * 999])
def test_an_unknown_name_lists_the_choices(name):
    with pytest.raises(InputError, match=r"There is no model .*find_models"):
        wb.model(name)


def test_other_things_that_are_no_model(home):
    with pytest.raises(InputError, match=r"folder with no config\.json"):
        wb.model(home)
    for source in ("", 7):
        with pytest.raises(InputError):
            wb.model(source)


def serve(monkeypatch, folder):
    """Stands in for the hub, whose one revision is `folder`. Returns what has been asked for."""
    asked, snapshot = [], folder.with_name("fetched") / "revision"

    def download(repo, name, revision=snapshot.name):
        asked.append((repo, name))
        if revision != snapshot.name or not (folder / name).exists():
            raise InputError(f"Cannot download {name}.")
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, snapshot / name)
        return snapshot / name

    monkeypatch.setattr(hub, "download", download)
    return asked


def test_a_gguf_file_from_the_hub(home, monkeypatch):
    place(home / "hub/q4/small.gguf")
    asked = serve(monkeypatch, home / "hub")
    assert wb.model("owner/repo/q4/small.gguf").name == "small"
    assert asked == [("owner/repo", "q4/small.gguf")]


def test_a_split_gguf_from_the_hub_runs(home, monkeypatch, llama_cpp, tiny_models):
    class SplitWriter(gguf.GGUFWriter):
        def __init__(self, path, architecture):
            super().__init__(path, architecture, split_max_tensors=8)

    monkeypatch.setattr(gguf, "GGUFWriter", SplitWriter)
    place(home / "hub/q8/big.gguf")
    serve(monkeypatch, home / "hub")
    model = wb.model("owner/repo/q8/big-00002-of-00003.gguf")
    with LlamaSession(model).load(4) as split, LlamaSession(tiny_models["llama"]).load(4) as whole:
        assert (split.decode([1, 2]) == whole.decode([1, 2])).all()
    assert (model.name, len(model.files)) == ("big", 3)


def test_a_converted_model_needs_no_network(home, monkeypatch):
    reference.write_hub_model(home / "hub")
    asked = serve(monkeypatch, home / "hub")
    first = wb.model("owner/small")
    asked.clear()
    assert wb.model("owner/small").content_hash == first.content_hash and not asked
    assert wb.find_models().select("name", "held_by").rows() == [("small-Q8_0", "workbench")]


def test_a_model_in_shards_is_fetched_whole_for_either_format(home, monkeypatch):
    reference.write_hub_model(home / "hub", shards=3)
    asked = serve(monkeypatch, home / "hub")
    assert len(locate.mlx_model("owner/small").files) == 3
    asked.clear()
    assert locate.mlx_model("owner/small").name == "small" and len(asked) == 1  # its config.json
    assert wb.model("owner/small").quantisation == "Q8_0"


def test_what_cannot_be_converted_is_refused_before_its_weights_are_fetched(home, monkeypatch):
    reference.write_hub_model(home / "hub", rope_scaling={"rope_type": "yarn"})
    asked = serve(monkeypatch, home / "hub")
    with pytest.raises(InputError, match="yarn"):
        locate.gguf_model("owner/small")
    assert asked and not [name for _, name in asked if "safetensors" in name]


def test_losing_the_network_halfway_stores_nothing(home, monkeypatch):
    reference.write_hub_model(home / "hub")

    def download(repo, name, **_):
        if name != "config.json":
            raise UnavailableError("the transfer failed")
        return home / "hub" / name

    monkeypatch.setattr(hub, "download", download)
    with pytest.raises(UnavailableError, match="transfer failed"):
        wb.model("owner/small")
    assert wb.find_models().is_empty()


def test_offline_the_default_model_says_what_is_missing():
    run = subprocess.run(
        [sys.executable, "-c", "import workbench; workbench.model()"],
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert "UnavailableError: Cannot download config.json of HuggingFaceTB/SmolLM2" in run.stderr


def test_a_name_tells_nothing_of_the_path(home):
    assert discovery.name_of(home / "0123456789abcdef-Big-00001-of-00002.GGUF") == "Big"
