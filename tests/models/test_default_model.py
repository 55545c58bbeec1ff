import json
import subprocess

import numpy as np
import pytest

import workbench as wb
from tests.models import reference
from tests.support import default_model, program
from workbench.core.host.fresh import in_fresh_process
from workbench.models.convert import list_tensors, read_tensor
from workbench.models.llama.session import LlamaSession
from workbench.models.locate import DEFAULT_MODEL
from workbench.text import hub

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("llama_cpp")]

QUESTION = "What is the capital of France?"


@pytest.fixture(scope="module")
def model():
    return default_model()


def test_its_tokenizer_is_named_without_the_cache_folders_key(model):
    assert model.tokenizer.name == f"{model.name}.gguf"


def test_it_agrees_with_the_original_weights(model):
    ids = model.prompt_tokens(model.chat_prompt(QUESTION) + "The capital of France is")
    config = json.loads(hub.download(DEFAULT_MODEL, "config.json").read_text())
    tensors = list_tensors(hub.download(DEFAULT_MODEL, "model.safetensors"))
    expected = reference.logits(config, lambda name: read_tensor(tensors[name]), ids)
    with LlamaSession(model).load(len(ids)) as session:
        converted = session.decode(ids, logits="all")
    assert np.corrcoef(converted.ravel(), expected.ravel())[0, 1] > 0.995
    assert (converted.argmax(1) == expected.argmax(1)).mean() > 0.9
    assert model.tokenizer.decode([converted[-1].argmax()]) == " Paris"


def test_llama_cpp_tokenises_as_the_original_does(model, llama_cpp):
    text = model.chat_prompt("It's 12,345 km —\n\n\tnaïve 日本語 🙂  done")
    original = wb.tokenizer(DEFAULT_MODEL)
    engine = llama_cpp.Llama(str(model.path), vocab_only=True, verbose=False)
    assert engine.tokenize(text.encode(), special=True) == original.encode(text).tolist()
    assert model.tokenizer.fingerprint == original.fingerprint


def test_llama_cpps_own_tools_run_it(model):
    command = [program("llama-simple"), "-m", model.path, "-n", "1", "The capital of France is"]
    assert "Paris" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_memory_estimate_is_within_15_percent_of_a_real_run(model, tmp_path):
    from workbench.hardware import loading, peaks

    np.save(tmp_path / "ids.npy", np.arange(100))
    cache = wb.build_cache(tmp_path / "ids.npy", tmp_path / "cache")
    run = (model.path, 128, tmp_path / "ids.npy", cache.path, "baseline")
    measured_mb, _ = in_fresh_process("Running", peaks.running, *run)
    estimated_mb = model.memory_bytes(128) / 1e6 + loading.duplicated_megabytes(model)
    assert estimated_mb == pytest.approx(measured_mb, rel=0.15)
