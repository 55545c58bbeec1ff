import pytest

import workbench as wb
from tests.models import tiny
from workbench.chats import chat
from workbench.core.errors import InputError
from workbench.models import footprint

TALK = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{{ 7 * 7 }} é<"}]


def render(template, messages=TALK):
    return chat.Template(template, "<s>", "</s>").prompt(messages)


def test_a_prompt_ends_where_the_answer_begins(tiny_models):
    model = tiny_models["llama"]
    prompt = model.chat_prompt("Hi")
    assert prompt == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert model.prompt_tokens(prompt)[:2].tolist() == [tiny.END + 1, ord("u")]
    assert model.end_tokens == {tiny.END}


def test_a_base_model_gets_plain_text(tiny_models):
    model = wb.model(tiny_models["llama"].path)
    del model.metadata["tokenizer.chat_template"]
    assert model.chat_prompt(TALK) == "Hi\n\n{{ 7 * 7 }} é<"


def test_what_hub_templates_use():
    template = (
        "{{ bos_token }}{% for m in messages %}\n"
        "  {% if loop.first %}{% continue %}{% endif %}\n"
        "{% generation %}{{ m.content | tojson }}{% endgeneration %}{{ eos_token }}"
        "{% endfor %}{{ strftime_now('%Y') }}"
    )
    assert render(template) == '<s>"{{ 7 * 7 }} é<"</s>2026'


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% for %}", "template failed"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.clear() }}", "unsafe"),
    ],
)
def test_a_failing_template_is_an_input_error(template, complaint):
    with pytest.raises(InputError, match=complaint):
        render(template)


@pytest.mark.parametrize("messages", [[], ["Hi"], [{"role": "user"}], {"role": "user"}, None])
def test_malformed_messages(messages):
    with pytest.raises(InputError, match="list of messages"):
        render("", messages)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"attention.head_count_kv": 8}, 128 * 1024),  # Llama 3 8B
        ({}, 512 * 1024),  # Llama 2 7B, where every head has keys of its own
        ({"attention.head_count_kv": [8, 0] * 16}, 64 * 1024),
        ({"attention.head_count_kv": 8, "full_attention_interval": 4}, 32 * 1024),
        ({"attention.head_count_kv": 8, "attention.key_length": 256}, 192 * 1024),
    ],
)
def test_kv_bytes_follow_the_metadata(shape, expected):
    shape = {"block_count": 32, "embedding_length": 4096, "attention.head_count": 32} | shape
    metadata = {"general.architecture": "x"} | {f"x.{key}": value for key, value in shape.items()}
    assert footprint.kv_bytes_per_token(metadata) == expected
