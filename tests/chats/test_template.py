"""Prompts against llama-server's own, and answers as each kind of template has them written."""

import dataclasses
import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

from tests.chats.chat_files import CALL
from tests.models import tiny
from workbench.chats.conversation import Conversation
from workbench.chats.log import Log
from workbench.chats.prompts import prompts
from workbench.chats.template import Template
from workbench.chats.transcribe import transcribe
from workbench.core.errors import InputError
from workbench.text.gguf_metadata import read_metadata

EACH = "{% for m in messages %}[{{ m.role }}]"
NEXT = "<|im_end|>{% endfor %}{% if add_generation_prompt %}[assistant]"
PLAIN = EACH + "{{ m.content }}" + NEXT + "{% endif %}"
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}" + PLAIN
THINKING = (
    EACH + "{% if m.role == 'assistant' and loop.last %}<think>{{ m.reasoning_content }}</think>"
    "{% endif %}{{ m.content }}" + NEXT + "<think>{% if not enable_thinking %}</think>{% endif %}"
    "{% endif %}"
)
FORGETTING = EACH + "{{ m.content }}" + NEXT + "<think>{% endif %}"
CHANNELS = (
    (
        EACH + "{% if m.thinking %}<|channel|>analysis {{ m.thinking }}{% endif %}"
        "{% if m.role == 'assistant' %}<|channel|>final {% endif %}{{ m.content }}"
    )
    + NEXT
    + "{% endif %}"
)
CALLS = "{{ m.content }}{% for c in m.tool_calls or [] %}<{{ c.function.name }}>"
MAPPING = (
    "{% set names = [] %}{% for t in tools or [] %}{% set _ = names.append(t.function.name) %}"
    "{% endfor %}{{ names | join(',') }}" + EACH + CALLS
    + "{% for k, v in c.function.arguments | items %}{{ k }}={{ v }}{% endfor %}{% endfor %}"
    + NEXT + "{% endif %}"
)  # fmt: skip
TEXT = EACH + CALLS + "{{ '' + c.function.arguments }}{% endfor %}" + NEXT + "{% endif %}"
PARSING = TEXT.replace(
    "'' + c.function.arguments", "(c.function.arguments | from_json).values() | join"
)

ASK, SAID = {"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}
THOUGHT, CALLED = SAID | {"reasoning_content": "why"}, SAID | {"tool_calls": [CALL]}
TALK = [{"role": "developer", "content": "Be brief."}, ASK, SAID, ASK]
USING = [ASK, CALLED, {"role": "tool", "tool_call_id": "c1", "content": "06:10"}]
TOOLS = [{"type": "function", "function": {"name": "tides", "description": "", "parameters": {}}}]
PROMPTS = {
    "developer": (PLAIN, TALK, [], "[system]Be brief.<|im_end|>[user]Q"),
    "no system": (NO_SYSTEM, TALK, [], "[user]Be brief.\nQ<|im_end|>"),
    "thinking": (THINKING, [ASK], [], "[user]Q<|im_end|>[assistant]<think>"),
    "mapping": (MAPPING, USING, TOOLS, "tides[user]Q<|im_end|>[assistant]A<tides>port=Skarv"),
    "text": (TEXT, USING, TOOLS, '[user]Q<|im_end|>[assistant]A<tides>{"port": "Skarv"}'),
}


def template(source):
    return Template(source, eos="</s>", ends=("</s>", "<|im_end|>"))


@pytest.mark.parametrize("name", PROMPTS)
def test_roles_tools_and_thinking(name):
    source, messages, tools, start = PROMPTS[name]
    assert template(source).prompt(messages, tools).startswith(start)


@pytest.mark.parametrize(
    ("source", "message", "lead", "text"),
    [
        (THINKING, SAID, "", "A"),
        (THINKING, THOUGHT, "", "why</think>A"),
        (FORGETTING, SAID, "\n</think>\n\n", "A"),
        (FORGETTING, THOUGHT, "", "why\n</think>\n\nA"),
        (CHANNELS, THOUGHT, "", "<|channel|>analysis why<|channel|>final A"),
        (MAPPING, CALLED, "", "A<tides>port=Skarv"),
        (
            MAPPING.replace("[assistant]", "[assistant]<t>"),
            CALLED | {"content": ""},
            "",
            "<tides>port=Skarv",
        ),
        (PARSING, CALLED, "", "A<tides>Skarv"),
        (
            MAPPING.replace("{{ m.content }}", "{{ m.content if not m.tool_calls }}"),
            CALLED,
            "",
            "A\n<tides>port=Skarv",
        ),
        (
            MAPPING.replace("m.tool_calls or []", "m.tool_calls or [] if not m.content"),
            CALLED,
            "",
            "A\n<tides>port=Skarv",
        ),
    ],
    ids=range(10),
)
def test_an_answer_is_written_whole(source, message, lead, text):
    written = template(source).written(message, thinking="reasoning_content" in message)
    assert written == (lead, f"{text}<|im_end|>")


@pytest.mark.parametrize(
    ("source", "end"),
    [(THINKING, "</think>So"), (FORGETTING, "</think>\n\nSo"), (CHANNELS, "<|channel|>final So")],
    ids=range(3),
)
def test_a_begun_answer_is_no_thought(source, end):
    assert template(source).prompt("Q", begun="So").endswith(end)


@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server")
@pytest.mark.parametrize("name", PROMPTS)
def test_llama_server_builds_the_same_prompt(name, tiny_file):
    source, messages, tools, _ = PROMPTS[name]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["llama-server", "-m", tiny_file, "-t", "1", "-c", "256", "--jinja"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--chat-template", source]
    body = json.dumps({"messages": messages} | ({"tools": tools} if tools else {})).encode()
    direct, theirs = urllib.request.build_opener(urllib.request.ProxyHandler({})), None
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 20
            while theirs is None and server.poll() is None and time.monotonic() < deadline:
                time.sleep(0.05)
                url = f"http://127.0.0.1:{port}/apply-template"
                with suppress(OSError), direct.open(url, body, timeout=5) as reply:
                    theirs = json.load(reply)["prompt"]
        finally:
            server.kill()
    assert template(source).prompt(messages, tools) == theirs


QUOTING = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{{ 7 * 7 }} é<"}]


def render(template, messages=QUOTING):
    return Template(template, "<s>", "</s>").prompt(messages)


def test_a_prompt_ends_where_the_answer_begins(tiny_file):
    template = Template.of_gguf(read_metadata(tiny_file))
    assert template.prompt("Hi") == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert template.end_tokens == {tiny.END}


def test_a_base_model_gets_plain_text(tiny_file):
    metadata = dict(read_metadata(tiny_file))
    del metadata["tokenizer.chat_template"]
    assert Template.of_gguf(metadata).prompt(QUOTING) == "Hi\n\n{{ 7 * 7 }} é<"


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


REFUSE = "{% for m in messages %}{% if TEST %}{{ raise_exception('No') }}{% endif %}{% endfor %}"
FUSSY = {
    "one system": REFUSE.replace("TEST", "m.role == 'system' and not loop.first") + MAPPING,
    "in turn": REFUSE.replace(
        "TEST", "m.role == 'user' and loop.previtem and loop.previtem.role in ('user', 'tool')"
    )
    + MAPPING,
    "user first": REFUSE.replace("TEST", "m.role == 'assistant' and loop.first") + MAPPING,
    "one call": REFUSE.replace("TEST", "(m.tool_calls or []) | length > 1") + MAPPING,
    "first call": MAPPING.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]"),
    "no tools": "{{ tools[0].function.missing.key if tools }}" + MAPPING,
    "no documents": REFUSE.replace("TEST", "m.role == 'document'") + MAPPING,
}


@pytest.mark.parametrize("name", FUSSY)
def test_a_sequence_that_a_template_refuses_is_adapted_and_nothing_is_dropped(name, bytewise):
    def call(word, arguments):
        return {"id": word, "function": {"name": "tides", "arguments": arguments}}

    def says(role, word):
        return {"role": role, "content": word}

    both = [call("a", '{"port": "alpha"}'), call("b", "beta, which is no JSON")]
    messages = [
        *(says("system", "one"), says("developer", "two"), says("assistant", "three")),
        *(says("user", "four"), says("document", "five"), says("user", "six")),
        says("assistant", "seven") | {"tool_calls": both},
        *(
            says("tool", "eight"),
            says("tool", "nine"),
            says("user", "ten"),
            says("system", "eleven"),
        ),
        says("assistant", "twelve"),
    ]
    log = Log([Conversation(messages, tools=TOOLS)], [])
    _, calling, last = transcribe(log, bytewise, template(FUSSY[name]))[0]
    assert all(word in bytewise.decode(calling.answer) for word in ("seven", "alpha", "beta"))
    wanted = [one["content"] for one in messages[:-1]] + ["alpha", "beta"]
    assert [word for word in wanted if word not in bytewise.decode(last.prompt)] == []


def test_past_reasoning_is_kept_as_llama_server_keeps_it():
    keeping = template("{{ preserve_thinking }} {{ clear_thinking }} {{ enable_thinking }}")
    assert keeping.prompt("Q") == "True False True"
    variables = '{"preserve_reasoning": false, "enable_thinking": false}'
    assert dataclasses.replace(keeping, variables=variables).prompt("Q") == "False True False"


SINCE_THE_USER = (
    "{% set last = namespace(at=0) %}{% for m in messages if true %}{% if m.role == 'user' %}"
    "{% set last.at = loop.index %}{% endif %}{% endfor %}"
) + MAPPING.replace(
    "{{ m.content }}", "{{ m.reasoning_content if loop.index > last.at }}{{ m.content }}"
)


@pytest.mark.parametrize(
    ("source", "is_linear"),
    [
        (MAPPING, True),
        (SINCE_THE_USER, True),
        (MAPPING.replace("[{{", "[{{ loop.index }}{{"), False),
    ],
    ids=["plain", "drops reasoning", "numbers"],
)
def test_a_long_chat_gets_its_prompts_without_rendering_each_whole(source, is_linear, monkeypatch):
    def turn(number):
        yield ASK | {"content": f"Q{number}"}
        for step in range(19):
            yield from (CALLED | {"reasoning_content": f"why {number} {step}"}, USING[2])
        yield THOUGHT

    calls = list(Conversation([one for number in range(6) for one in turn(number)]).calls())
    wanted = [template(source).prompt(call.given) for call in calls]
    sizes, prompt = [], Template.prompt

    def counting(self, messages, *tools, **options):
        sizes.append(len(messages))
        return prompt(self, messages, *tools, **options)

    monkeypatch.setattr(Template, "prompt", counting)
    assert list(prompts(template(source), calls, thinking=True)) == wanted
    assert (sum(sizes) < sum(call.length for call in calls) / 5) == is_linear
