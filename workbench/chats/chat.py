"""Renders a model's chat template. It is a stranger's code, so it runs in Jinja's sandbox."""

import functools
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple, NoReturn

import jinja2
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment

from workbench.chats.chats import parsed
from workbench.core.errors import InputError

Messages = str | Sequence[Mapping[str, Any]]

# Some templates print today's date, which would change the prompt from one run to the next.
_FIXED_DATE = date(2026, 1, 1)
# What a template can do is found by giving it this text, and looking for it in the result.
_MARK = "wbQ7mark"
_ASK = {"role": "user", "content": "?"}
_OPEN_THOUGHT = re.compile(r"<((?:\w+:)?think\w*)>\s*$")
_GEMMA_THOUGHT = ("<|channel>thought\n", "\n<channel|>")
# Templates differ in the key under which they look for a message's reasoning.
_REASONING_KEYS = ("reasoning_content", "thinking")


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training, and prints its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


class _Sandbox(ImmutableSandboxedEnvironment):
    """DeepSeek's and Kimi's templates build lists and mappings of their own as they go."""

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        builds = type(obj) in (list, dict) and attr in ("append", "extend", "pop", "update")
        return builds or super().is_safe_attribute(obj, attr, value)


@functools.lru_cache(maxsize=8)
def _compiled(template: str) -> jinja2.Template:
    environment = _Sandbox(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols", _GenerationTag]
    )
    environment.globals.update(raise_exception=_refuse, strftime_now=_FIXED_DATE.strftime)
    # Jinja's own tojson escapes for HTML.
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False, default=list)
    environment.filters["from_json"] = json.loads
    return environment.from_string(template)


def as_messages(messages: Messages) -> list[dict[str, Any]]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if not isinstance(messages, Sequence) or not messages or not all(map(_is_message, messages)):
        raise InputError(
            'Expected text, or a list of messages like {"role": "user", "content": "..."}, '
            f"not {messages!r:.80}."
        )
    return [dict(message) for message in messages if isinstance(message, Mapping)]


def _is_message(item: Any) -> bool:
    keys = ("role", "content")
    return isinstance(item, Mapping) and all(isinstance(item.get(key), str) for key in keys)


class Written(NamedTuple):
    """An answer as the model would write it. `lead` is what its prompt must end with."""

    lead: str
    text: str


@dataclass(frozen=True)
class Template:
    """Builds prompts as llama-server does. `ends` are the texts of the end tokens."""

    source: str
    bos: str = ""
    eos: str = ""
    ends: tuple[str, ...] = ()
    name: str = "its chat template"

    def prompt(self, messages: Messages, tools: Sequence[Any] = (), thinking: bool = True) -> str:
        return self._render(self._adapted(as_messages(messages)), True, thinking, tools)

    def begun(self, messages: Messages, text: str) -> str:
        """The prompt and then `text`, placed as the answer's start and not as a thought's."""
        if not text:
            return self.prompt(messages)
        lead, answer = self.written({"role": "assistant", "content": _MARK}, thinking=False)
        return self.prompt(messages, thinking=False) + lead + answer.partition(_MARK)[0] + text

    def written(self, message: dict[str, Any], thinking: bool) -> Written:
        """All that the model wrote for `message`, up to and including the end token."""
        calling = bool(message.get("tool_calls"))
        prompt, before, surplus = _frame(self, thinking, False)
        if calling and self._arguments_as:
            surplus = _frame(self, thinking, True)[2]
        apart = calling and self._writes_text_or_calls
        shown = message | {"content": ""} if apart else message
        whole = self._render(self._adapted([_ASK, shown]), False, thinking)
        start = len(prompt if whole.startswith(prompt) else _shared_start(prompt, before, whole))
        text, lead = whole[start:].removesuffix(surplus), ""
        # What a template drops from an answer that is past, the model wrote all the same.
        if calling and message["content"] and (apart or not _keeps(self, "content", calling)):
            text = f"{message['content']}\n{text}"
        opened = _OPEN_THOUGHT.search(prompt)
        opening, closing = "<think>\n", f"\n</{opened[1] if opened else 'think'}>\n\n"
        if _GEMMA_THOUGHT[0].strip() in self.source:
            opening, closing = _GEMMA_THOUGHT
        unclosed = opened and closing.strip() not in text
        reasoning = message.get("reasoning_content", "").strip()
        if reasoning and (unclosed or not _keeps(self, "reasoning_content", calling)):
            text = re.sub(rf"^\s*(<think>)?\s*{re.escape(closing.strip())}\s*", "", text)
            text = ("" if opened else opening) + reasoning + closing + text
        elif unclosed:
            lead = closing
        ended = text.rstrip().endswith(self.ends)
        return Written(lead, text.rstrip() if ended else text + self.eos)

    def _render(
        self, messages: list[Any], asking: bool, thinking: bool = True, tools: Sequence[Any] = ()
    ) -> str:
        try:
            return _compiled(self.source).render(
                messages=messages,
                bos_token=self.bos,
                eos_token=self.eos,
                add_generation_prompt=asking,
                enable_thinking=thinking,
                **({"tools": list(tools)} if tools else {}),
            )
        except Exception as error:  # a template can raise anything
            raise InputError(
                f"The model's chat template failed on these messages: {error}. "
                "Change the messages, or give the prompt as plain text."
            ) from error

    def _adapted(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Copies of the messages, in the form that this template can take."""
        adapted: list[dict[str, Any]] = []
        for given in messages:
            message = dict(given)
            if message["role"] == "developer" and "<|channel|>" not in self.source:
                message["role"] = "system"
            if reasoning := message.get("reasoning_content"):
                message |= dict.fromkeys(_REASONING_KEYS, reasoning)
            if message.get("tool_calls"):
                self._adapt_calls(message)
            if "tool_call_id" in message:
                message["tool_call_id"] = self._call_id(message["tool_call_id"])
            if message["role"] == "tool" and not self._arguments_as:
                message["role"] = "user"
                if adapted and adapted[-1]["role"] == "user":  # the results of parallel calls
                    message["content"] = f"{adapted.pop()['content']}\n{message['content']}"
            adapted.append(message)
        if adapted[0]["role"] == "system" and adapted[1:] and not self._takes_system:
            system = adapted.pop(0)
            adapted[0]["content"] = f"{system['content']}\n{adapted[0]['content']}"
        return adapted

    def _adapt_calls(self, message: dict[str, Any]) -> None:
        calls = []
        for call in message.pop("tool_calls"):
            function = call["function"]
            if self._arguments_as is not str:
                function = function | {"arguments": parsed(function["arguments"])}
            calls.append(call | {"id": self._call_id(call.get("id", "")), "function": function})
        if not self._arguments_as:
            lines = (json.dumps(call["function"], ensure_ascii=False) for call in calls)
            written = (f"<tool_call>\n{line}\n</tool_call>" for line in lines)
            message["content"] = "\n".join(filter(None, [message["content"], *written]))
            return
        message["tool_calls"] = calls
        if "<|channel|>" in self.source and message["content"] and "thinking" in message:
            # gpt-oss has one place for the text before a call.
            message["thinking"], message["content"] = "{thinking}\n{content}".format(**message), ""

    def _call_id(self, logged: object) -> object:
        """Mistral's templates refuse an id of any other length than their own."""
        return f"{logged:0>9}"[-9:] if "length != 9" in self.source else logged

    def _shows(self, wanted: str, *messages: dict[str, Any]) -> bool:
        try:
            return wanted in self._render(list(messages), False)
        except InputError:
            return False

    @functools.cached_property
    def _takes_system(self) -> bool:
        return self._shows(_MARK, {"role": "system", "content": _MARK}, _ASK)

    @functools.cached_property
    def _writes_text_or_calls(self) -> bool:
        """As DeepSeek-R1's, which leaves out the calls of a message that has text."""
        both = _calling(json.dumps({"key": _MARK})) | {"content": "!"}
        return not self._shows(_MARK, *self._adapted([_ASK, both]))

    @functools.cached_property
    def _arguments_as(self) -> type | None:
        """The type in which it takes a call's arguments, or None if it writes no calls."""
        arguments = {"key": _MARK}
        for given in (arguments, json.dumps(arguments)):
            probe = _ASK, _calling(given)
            if self._shows(_MARK, *probe) and not self._shows(str(arguments), *probe):
                return type(given)
        return None


@functools.lru_cache(maxsize=32)
def _keeps(template: Template, key: str, calling: bool) -> bool:
    said = _calling("{}") if calling else {"role": "assistant", "content": "!"}
    return template._shows(_MARK, *template._adapted([_ASK, said | {key: _MARK}]))


def _calling(arguments: object) -> dict[str, Any]:
    function = {"name": "tool", "arguments": arguments}
    call = {"id": "call00001", "type": "function", "function": function}
    return {"role": "assistant", "content": "", "tool_calls": [call]}


def _shared_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  (these are texts, not paths)


@functools.lru_cache(maxsize=32)
def _frame(template: Template, thinking: bool, calling: bool) -> tuple[str, str, str]:
    """For one short exchange: its prompt, what precedes the answer, and what follows its end."""
    answer = {"role": "assistant", "content": _MARK}
    answer = _calling(json.dumps({"key": _MARK})) if calling else answer
    whole = template._render(template._adapted([_ASK, answer]), False, thinking)
    before, _, after = whole.partition(_MARK)
    ends = [after.index(end) + len(end) for end in template.ends if end in after]
    end = min(ends, default=len(after) if calling else 0)
    return template._render([dict(_ASK)], True, thinking), before, after[end:]
