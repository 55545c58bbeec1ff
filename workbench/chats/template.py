"""A model's chat template with its end tokens: how messages become the text that it reads."""

import functools
import json
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from workbench.chats import sandbox, sequences
from workbench.chats.conversation import Message, Messages, as_messages
from workbench.chats.messages import parsed, whole_characters
from workbench.core.errors import InputError, WorkbenchError
from workbench.text import hub
from workbench.text.gguf_metadata import is_gguf, read_metadata
from workbench.text.tokenizers import Tokenizer

# What a template can do is found by giving it this text, and looking for it in the result.
_MARK = "wbQ7mark"
_ASK = {"role": "user", "content": "?"}
_SAID = {"role": "assistant", "content": "!"}
_OPEN_THOUGHT = re.compile(r"<((?:\w+:)?think\w*)>\s*$")
_GEMMA_THOUGHT = ("<|channel>thought\n", "\n<channel|>")
# Templates differ in the key under which they look for a message's reasoning.
_REASONING_KEYS = ("reasoning_content", "thinking")
# Files often name one end token of several, so llama.cpp also knows these by their text.
_END_TEXTS = {
    *("<|endoftext|>", "<|end_of_text|>", "<eos>", "<｜end▁of▁sentence｜>", "<EOT>", "[EOS]"),
    *("<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<end_of_turn>", "<turn|>", "<|eot|>"),
    *("<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "[EOT]", "[e~[", "<|tool_response>"),
}
_PLAIN = (
    "{{ messages | map(attribute='content') | join('\\n\\n') }}",
    "no chat template, so messages are joined by blank lines",
)
_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
    "ChatML, since no chat template was found",
)


class Written(NamedTuple):
    """An answer as the model would write it. `lead` is what its prompt must end with."""

    lead: str
    text: str


@dataclass(frozen=True)
class Template:
    """Builds prompts as llama-server does. `ends` are the texts of the `end_tokens`."""

    source: str
    bos: str = ""
    eos: str = ""
    ends: tuple[str, ...] = ()
    name: str = "its chat template"
    end_tokens: frozenset[int] = frozenset()
    variables: str = "{}"  # llama-server's --chat-template-kwargs, as JSON so that it can be hashed
    lists_tools: bool = True
    only_text: bool = False  # It is given nothing but a user's and an assistant's text, in turn.

    @classmethod
    def of_gguf(cls, metadata: Mapping[str, Any], *, guess_chatml: bool = False) -> "Template":
        tokens = metadata.get("tokenizer.ggml.tokens")
        tokens = tokens if isinstance(tokens, list) else []

        def text_of(role: str) -> str:
            token = metadata.get(f"tokenizer.ggml.{role}_token_id")
            return tokens[token] if isinstance(token, int) and 0 <= token < len(tokens) else ""

        source, ends = metadata.get("tokenizer.chat_template"), map(text_of, ("eos", "eot", "eom"))
        return _with_ends(source, tokens, text_of("bos"), list(ends), guess_chatml)

    @classmethod
    def of_tokenizer(cls, tokenizer: Tokenizer) -> "Template":
        """From its GGUF file, or from the files beside its tokenizer.json, here or on the hub."""
        if is_gguf(tokenizer.path):
            return cls.of_gguf(read_metadata(tokenizer.path), guess_chatml=True)
        try:
            config = json.loads(_beside(tokenizer, "tokenizer_config.json") or "{}")
            source = _beside(tokenizer, "chat_template.jinja") or config.get("chat_template")
            if isinstance(source, list):
                source = {one["name"]: one["template"] for one in source}.get("default")
            named = [config.get(key) or "" for key in ("bos_token", "eos_token")]
            bos, eos = (one["content"] if isinstance(one, dict) else one for one in named)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"The chat template beside {tokenizer.name} cannot be read ({error}). Get it again."
            ) from error
        return _with_ends(source, tokenizer.spellings, bos, [eos], guess_chatml=True)

    def fallbacks(self) -> list["Template"]:
        """What to try, in order, on a conversation that it refuses even when adapted."""
        return [replace(self, lists_tools=False, only_text=plain) for plain in (False, True)]

    def prompt(
        self,
        messages: Messages,
        tools: Sequence[Any] = (),
        *,
        begun: str = "",
        thinking: bool = True,
    ) -> str:
        """`begun` follows it, placed as the answer's start and not as a thought's."""
        adapted = self._adapted(as_messages(messages))
        if not begun:
            return self._render(adapted, True, thinking, tools)
        lead, answer = self.written({"role": "assistant", "content": _MARK}, thinking=False)
        return self._render(adapted, True, False, tools) + lead + answer.partition(_MARK)[0] + begun

    def written(self, message: Message, thinking: bool) -> Written:
        """All that the model wrote for `message`, up to and including the end token."""
        calling = bool(message.get("tool_calls"))
        if calling and message["tool_calls"][1:] and not self._takes_parallel_calls:
            parts = [self.written(one, thinking) for one in sequences.one_call_each(message)]
            return Written(parts[0].lead, "".join(part.text for part in parts))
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
        given = {"add_generation_prompt": asking, "enable_thinking": thinking} | self._variables
        if tools and self.lists_tools:
            given["tools"] = list(tools)
        try:
            text = sandbox.compiled(self.source).render(
                given, messages=messages, bos_token=self.bos, eos_token=self.eos
            )
            return whole_characters(text)  # A tool's description may have been cut short too.
        except Exception as error:  # a template can raise anything
            raise InputError(
                f"The model's chat template failed on these messages: {error}. "
                "Change the messages, or give the prompt as plain text."
            ) from error

    @functools.cached_property
    def _variables(self) -> dict[str, Any]:
        """llama-server keeps past reasoning unless told not to, and says so in four ways."""
        given = json.loads(self.variables)
        keep = given.get("preserve_reasoning", True)
        dropping = ("clear_thinking", "truncate_history_thinking", "drop_thinking")
        keeping = ("preserve_reasoning", "preserve_thinking")
        return dict.fromkeys(dropping, not keep) | dict.fromkeys(keeping, keep) | given

    def _adapted(self, messages: list[Message]) -> list[Message]:
        """Copies of the messages, in a form and an order that this template can take."""
        adapted = self._in_own_form(messages)
        if not self._takes_later_systems:
            adapted = sequences.with_one_system(adapted)
        if not self._takes_system:
            adapted = sequences.without_system(adapted)
        if not self._takes_parallel_calls:
            adapted = sequences.without_parallel_calls(adapted)
        return adapted if self._takes_any_order else sequences.alternating(adapted)

    def _in_own_form(self, messages: list[Message]) -> list[Message]:
        adapted: list[Message] = []
        for given in messages:
            message = dict(given)
            if message["role"] == "developer" and "<|channel|>" not in self.source:
                message["role"] = "system"
            if self.only_text and message["role"] not in ("assistant", "system"):
                message["role"] = "user"
            reasoning = message.get("reasoning_content", "")
            if reasoning or (message["role"] == "assistant" and self._needs_reasoning):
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
        return adapted

    def _adapt_calls(self, message: Message) -> None:
        calls = []
        for call in message.pop("tool_calls"):
            function = call["function"]
            if self._arguments_as is not str:
                arguments = parsed(function["arguments"])
                if self._arguments_as and not isinstance(arguments, dict):  # such as a bare patch
                    arguments = {"input": function["arguments"]}
                function = function | {"arguments": arguments}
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

    def _shows(self, wanted: str, *messages: Message) -> bool:
        try:
            return wanted in self._render(list(messages), False)
        except InputError:
            return False

    @functools.cached_property
    def _needs_reasoning(self) -> bool:
        """Whether it refuses an answer that lacks the key."""
        return not self._shows("", _ASK, _SAID)

    @functools.cached_property
    def _takes_system(self) -> bool:
        return not self.only_text and self._shows(_MARK, {"role": "system", "content": _MARK}, _ASK)

    @functools.cached_property
    def _takes_later_systems(self) -> bool:
        marked, other = ({"role": "system", "content": text} for text in (_MARK, "."))
        orders = [marked, other, _ASK], [other, marked, _ASK], [other, _ASK, _SAID, marked, _ASK]
        return self._takes_system and all(self._shows(_MARK, *order) for order in orders)

    @functools.cached_property
    def _takes_any_order(self) -> bool:
        marked = _ASK | {"content": _MARK}
        orders = [[marked, _ASK], [_SAID, marked]]
        if self._arguments_as:
            result = {"role": "tool", "tool_call_id": "call00001", "content": "."}
            orders.append([_ASK, _calling("{}"), result, marked])
        in_form = map(self._in_own_form, orders)
        return not self.only_text and all(self._shows(_MARK, *order) for order in in_form)

    @functools.cached_property
    def _takes_parallel_calls(self) -> bool:
        """Llama 3.1's refuses a second call, and gpt-oss's leaves it out."""
        both = _calling("{}")
        both["tool_calls"] += _calling(json.dumps({"key": _MARK}))["tool_calls"]
        return not self._arguments_as or self._shows(_MARK, *self._in_own_form([_ASK, both]))

    @functools.cached_property
    def _writes_text_or_calls(self) -> bool:
        """As DeepSeek-R1's, which leaves out the calls of a message that has text."""
        both = _calling(json.dumps({"key": _MARK})) | {"content": "!"}
        return not self._shows(_MARK, *self._adapted([_ASK, both]))

    @functools.cached_property
    def _arguments_as(self) -> type | None:
        """The type in which it takes a call's arguments, or None if it writes no calls."""
        arguments = {"key": _MARK}
        for given in () if self.only_text else (arguments, json.dumps(arguments)):
            probe = _ASK, _calling(given)
            if self._shows(_MARK, *probe) and not self._shows(str(arguments), *probe):
                return type(given)
        return None


@functools.lru_cache(maxsize=32)
def _keeps(template: Template, key: str, calling: bool) -> bool:
    said = _calling("{}") if calling else _SAID
    return template._shows(_MARK, *template._adapted([_ASK, said | {key: _MARK}]))


def _calling(arguments: object) -> Message:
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


def _beside(tokenizer: Tokenizer, filename: str) -> str | None:
    path = tokenizer.path.with_name(filename)
    # The hub client keeps a file in models--OWNER--NAME/snapshots/REVISION.
    repository = re.fullmatch("models--(.+)", path.parent.parent.parent.name)
    if repository and not path.exists():
        with suppress(WorkbenchError):  # The reading says which template was used.
            path = hub.download(repository[1].replace("--", "/", 1), filename)
    return path.read_text("utf-8-sig") if path.exists() else None


def _with_ends(
    source: object, tokens: list[str], bos: str, declared: list[str], guess_chatml: bool
) -> Template:
    # Where these tokens exist, <|end|> closes only a thought.
    texts = _END_TEXTS - {"<|end|>"} if {"<|return|>", "<|flush|>"} & set(tokens) else _END_TEXTS
    wanted = (texts | set(declared)) - {""}
    ends = {token: text for token, text in enumerate(tokens) if text in wanted}
    eos = next(filter(None, [*declared, *ends.values()]), "")
    if isinstance(source, str) and source:
        name = Template.name
    else:
        source, name = _CHATML if guess_chatml and "<|im_start|>" in tokens else _PLAIN
    return Template(source, bos, eos, tuple(ends.values()), name, frozenset(ends))
