"""What Metal would do, played by the CPU."""

import re
import threading

import pytest

import workbench as wb
from tests.models import tiny
from workbench.core.errors import UnavailableError
from workbench.core.host import memory
from workbench.core.progress import reporting_to
from workbench.models import llama
from workbench.models.llama import device, weights
from workbench.models.llama.session import LlamaSession

FAILURE = b"ggml_metal_synchronize: error: command buffer 0 failed with status 5\n"


def with_metal(monkeypatch, total_bytes):
    monkeypatch.setattr(device, "gpu", lambda: device.Gpu("Metal", total_bytes))


def fail_while_synchronising(monkeypatch):
    monkeypatch.setattr(
        llama.library(), "llama_synchronize", lambda _: llama._keep_errors(4, FAILURE, None)
    )


def test_the_engine_names_a_device_and_its_memory(llama_cpp, monkeypatch):
    monkeypatch.setattr(llama, "has_gpu", lambda: bool(llama.library()))
    monkeypatch.setattr(device, "_GPU_TYPES", (0,))
    found = device.gpu()
    assert found.name == "CPU" and found.total_bytes >= memory.total_bytes()


def test_usable_memory_is_metals_own_limit(monkeypatch):
    with_metal(monkeypatch, 10 * 2**30)
    assert device.usable_bytes(16 * 2**30) == 10 * 2**30


def test_a_model_past_metals_limit_is_refused_with_layers_that_fit(
    llama_cpp, tiny_models, monkeypatch
):
    model = tiny_models["llama"]
    with_metal(monkeypatch, model.memory_bytes(64) * 3 // 4)
    with pytest.raises(UnavailableError, match="Metal can hold") as refusal:
        LlamaSession(model).load(64)
    layers = int(re.search(r"gpu_layers to (\d+)", str(refusal.value))[1])
    with LlamaSession(model, gpu_layers=layers).load(64) as session:
        assert session.device == "Metal + CPU" and llama_cpp.__version__ in session.engine


def test_a_pass_that_fails_while_synchronising_gives_no_logits(llama_cpp, tiny_models, monkeypatch):
    with LlamaSession(tiny_models["llama"]).load(8) as session:
        llama._keep_errors(4, FAILURE, None)
        assert len(session.decode([1])) == 1  # An earlier failure is not this pass's.
        fail_while_synchronising(monkeypatch)
        with pytest.raises(UnavailableError, match="The GPU failed"):
            session.decode([1])


def test_a_failed_trial_is_not_remembered_as_good(llama_cpp, tmp_path, monkeypatch):
    model = wb.model(tiny.tiny_llama(tmp_path / "new.gguf", context_length=77))
    monkeypatch.setattr(weights, "in_fresh_process", lambda _, run, *arguments: run(*arguments))
    fail_while_synchronising(monkeypatch)
    for _ in range(2):
        with pytest.raises(UnavailableError, match="The GPU failed"):
            LlamaSession(model).load(8)


def test_a_slow_start_shows_progress():
    shown, labels = threading.Event(), []
    with reporting_to(lambda label, *_: (labels.append(label), shown.set())):
        llama.start_showing_progress(lambda: shown.wait(10))
    assert labels[0].startswith("Starting llama.cpp")
