import pytest

import workbench as wb
from tests.models import tiny
from workbench.core.errors import InputError
from workbench.models.heads import drafts_for, missing_head
from workbench.models.model import Model


@pytest.fixture
def folder(home):
    (path := home / ".lmstudio/models/owner/repo").mkdir(parents=True)
    return path


def found(model, named=()):
    return [(draft.kind, draft.path and draft.path.name) for draft in drafts_for(model, named)]


def test_a_head_is_inside_only_if_its_tensors_are(folder):
    whole = wb.model(tiny.tiny_qwen35(folder / "whole.gguf"))
    cut = wb.model(tiny.tiny_qwen35(folder / "cut.gguf", head="cut"))
    assert (found(whole), missing_head(whole)) == ([("draft-mtp", None)], None)
    assert found(cut) == [] and "mtp-*.gguf" in missing_head(cut)
    assert missing_head(wb.model(tiny.tiny_llama(folder / "plain.gguf"))) is None


@pytest.mark.parametrize("name", ["mtp-model.gguf", "renamed.gguf", "MTP/model-MTP.gguf"])
def test_a_head_beside_its_model_drafts_for_it_and_is_no_model(folder, name):
    model = wb.model(tiny.tiny_qwen35(folder / "model.gguf", head="cut"))
    (folder / "MTP").mkdir()
    head = tiny.tiny_qwen35(folder / name, head="alone")
    assert [one.flags for one in drafts_for(model)] == [
        ["--spec-type", "draft-mtp", "-md", str(head)]
    ]
    assert wb.find_models()["name"].to_list() == ["owner/repo/model.gguf"]
    with pytest.raises(InputError, match="is a draft head"):
        wb.model(head)


def test_only_what_can_draft_for_this_model_is_found(folder, home, monkeypatch):
    (home / "elsewhere").mkdir()
    model = wb.model(tiny.tiny_llama(home / "elsewhere/big.gguf", block_count=8))
    tiny.tiny_llama(folder / "small.gguf")
    tiny.tiny_llama(home / "elsewhere/small.gguf")  # a copy
    tiny.tiny_llama(folder / "dflash-big.gguf", block_count=3)
    tiny.tiny_llama(folder / "eagle3-other.gguf", target_hidden_size=128)
    large = tiny.tiny_llama(folder / "large.gguf", block_count=7)
    (folder / "damaged.gguf").write_bytes(b"GGUF")
    monkeypatch.setattr(tiny, "byte_tokens", lambda tokens=tiny.byte_tokens(): tokens[::-1])  # noqa: B008
    foreign = tiny.tiny_llama(folder / "foreign.gguf")
    expected = [("draft-dflash", "dflash-big.gguf"), ("draft-simple", "small.gguf")]
    assert found(model) == expected
    assert found(model, [large]) == [("draft-simple", "large.gguf"), *expected]
    assert found(model, ["owner/repo/small.gguf"]) == expected[::-1]
    complaints = {foreign: "another vocabulary", "typo.gguf": "no draft model"}
    for named, complaint in (complaints | {folder / "eagle3-other.gguf": "another size"}).items():
        with pytest.raises(InputError, match=complaint):
            drafts_for(model, [named])


@pytest.mark.parametrize("kind", ["llama", "mamba", "jamba", "qwen35"])
def test_a_tokenizers_file_says_whether_its_model_rolls_back(tiny_models, kind):
    assert Model.behind(wb.tokenizer(tiny_models[kind].path)).rolls_back == (kind == "llama")


def test_an_unknown_hybrid_is_known_by_its_tensors():
    assert not Model("new", {}, 0, tensor_names=("blk.0.ssm_conv1d.weight",)).rolls_back
    assert not Model("new", {"new.attention.recurrent_layers": [True, False]}, 0).rolls_back
