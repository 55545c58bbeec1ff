"""Writes a conversation down as the token ids that a model would have read and written."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from workbench.chats.conversation import Conversation, Message
from workbench.chats.prompts import prompts, shared_length
from workbench.chats.template import Template
from workbench.chats.transcript import SharedPrompt, Span, Transcript
from workbench.core.checks import TokenArray, as_token_ids
from workbench.text.tokenizers import Tokenizer

# A logged answer had no limit that we know of, so drafts near its end are not cut short.
_ROOM_PAST_A_LOG = 65
# A prompt is encoded from this many characters before it parts from the last one. The ids are
# joined if so many of them then agree.
_OVERLAP, _AGREEING = 256, 8
_WORTH_CUTTING = 20_000  # characters
_FENCED = re.compile(r"(?ms)^ *(`{3,}|~{3,})[^`\n]*$.*?(?:^ *\1|\Z)")


class Scribe:
    """It needs a model's tokenizer and template, and none of its weights."""

    def __init__(self, tokenizer: Tokenizer, template: Template) -> None:
        self.tokenizer, self.template = tokenizer, template
        self._size = functools.cache(lambda token: len(tokenizer.token_bytes(token)))
        self._piece_ids = functools.cache(tokenizer.encode)

    def transcripts(self, conversation: Conversation) -> Iterator[Transcript]:
        """One for each logged answer. Only the part of a prompt that is new is encoded and kept."""
        calls = list(conversation.calls())
        thinking = any("reasoning_content" in call.answer for call in calls)
        text, prompt = "", SharedPrompt()
        self._piece_ids.cache_clear()
        for call, asked in zip(calls, prompts(self.template, calls, thinking), strict=True):
            message = call.answer
            lead, said = self.template.written(message, thinking)
            last, text = text, asked + lead
            prompt = self._following(prompt, last, text)
            answer = self._after(text[-_OVERLAP:], said)
            ends = self.template.end_tokens
            if quoted := ends.intersection(answer[:-1]):  # The answer went on all the same.
                ends -= quoted
            room, spans = len(answer) + _ROOM_PAST_A_LOG, self.spans(answer, said, message)
            yield Transcript(prompt, room, ends, answer, spans=spans)

    def spans(self, ids: tuple[int, ...], text: str, message: Message) -> tuple[Span, ...]:
        """The kinds of text in an answer. Markup counts with the part that it wraps."""
        reasoning, content = (message.get(k, "").strip() for k in ("reasoning_content", "content"))
        start = max(text.find(reasoning), 0) + len(reasoning)
        found = text.find(content, start) if content else -1
        start, end = (found, found + len(content)) if found >= 0 else (start, start)
        marks = [(0, "reasoning" if reasoning else "prose"), (start, "prose")]
        for block in _FENCED.finditer(text[start:end]):
            marks += [(start + block.start(), "code"), (start + block.end(), "prose")]
        if message.get("tool_calls"):
            marks.append((end, "tool call"))
        elif not text[end : end + 1].isspace() and marks[-1][0] == end and len(marks) > 2:
            marks.pop()  # The end token belongs to the code that it ends.
        # Counted from the end, because a tokenizer may put a space before the text.
        starts = -np.cumsum([self._size(token) for token in reversed(ids)])[::-1]
        cuts = starts.searchsorted([-len(text[at:].encode()) for at, _ in marks[1:]]).tolist()
        spans: list[Span] = []
        for (_, kind), (first, last) in zip(marks, pairwise([0, *cuts, len(ids)]), strict=True):
            if first < last:
                first = spans.pop().start if spans and spans[-1].kind == kind else first
                spans.append(Span(kind, first, last))
        return tuple(spans)

    def _after(self, context: str, text: str) -> tuple[int, ...]:
        """The ids of `text`, without the space that some tokenizers put before a text's start."""
        before, both = self.tokenizer.encode(context), self.tokenizer.encode(context + text)
        apart = _agreeing(before, both) == len(before)
        return tuple((both[len(before) :] if apart else self.tokenizer.encode(text)).tolist())

    def _encode(self, text: str) -> TokenArray:
        """A long text is cut at its end tokens, so that a rewritten history is mostly known."""
        if len(text) < _WORTH_CUTTING or not self._cuts:
            return self.tokenizer.encode(text)
        return np.concatenate([self._piece_ids(piece) for piece in self._cuts.split(text) if piece])

    @functools.cached_property
    def _cuts(self) -> re.Pattern[str] | None:
        """Before each end token that the tokenizer keeps apart from the text around it."""
        encode = self.tokenizer.encode
        apart = [
            re.escape(end)
            for end in self.template.ends
            if encode(f"a \n{end} b").tolist() == [*encode("a \n"), *encode(f"{end} b")]
        ]
        return re.compile(f"(?={'|'.join(apart)})") if apart else None

    def _following(self, ids: SharedPrompt, last: str, text: str) -> SharedPrompt:
        """The ids of `text`, sharing their start with `ids`, which are those of `last`."""
        encode = self._encode
        if (start := shared_length(last, text) - _OVERLAP) > 0:
            old, new = encode(last[start:]), encode(text[start:])
            same = _agreeing(old, new)
            checked = old[same - _AGREEING :]
            if same > _AGREEING and np.array_equal(ids.last(len(checked)), checked):
                return ids.with_end(len(old) - same, new[same:].copy())
        whole, leading = encode(text), as_token_ids(self.tokenizer.encoder.leading)
        if _agreeing(whole, leading) < len(leading):  # A template may have written it already.
            whole = np.concatenate([leading, whole])
        same = _agreeing(np.asarray(ids), whole) if ids else 0
        return ids.with_end(len(ids) - same, whole[same:].copy())


def _agreeing(first: TokenArray, second: TokenArray) -> int:
    """How many items they start with in common."""
    length = min(len(first), len(second))
    return int(np.append(first[:length] != second[:length], True).argmax())
