"""A logged chat as the token ids that the model would have read and written."""

import functools
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.chats.formats import ChatFormat
from workbench.chats.requests import Request, SharedTokens, Span
from workbench.chats.old_workloads import Conversation
from workbench.core.checks import TokenArray, as_token_ids

if TYPE_CHECKING:
    from workbench.text.tokenizers import Tokenizer

# A logged answer had no limit that we know of, so drafts near its end are not cut short.
_ROOM_PAST_A_LOG = 65
# A prompt is encoded from this many characters before it parts from the last one. The ids are
# joined if so many of them then agree.
_OVERLAP, _AGREEING = 256, 8
_FENCED = re.compile(r"(?ms)^ *(`{3,}|~{3,})[^`\n]*$.*?(?:^ *\1|\Z)")


class Scribe:
    """Writes down a model's chats, given only its tokenizer and chat format."""

    def __init__(self, tokenizer: "Tokenizer", chat_format: ChatFormat) -> None:
        self.tokenizer, (self.template, self.end_tokens) = tokenizer, chat_format
        self._size = functools.cache(lambda token: len(tokenizer.token_bytes(token)))

    def transcripts(self, conversation: Conversation) -> Iterator[Request]:
        answers = [turn.logged_answer or {} for turn in conversation.turns]
        thinking = any("reasoning_content" in answer for answer in answers)
        messages: list[dict[str, Any]] = []
        text, prompt = "", SharedTokens()
        for turn, message in zip(conversation.turns, answers, strict=True):
            messages += turn.messages
            lead, said = self.template.written(message, thinking)
            last, text = text, self.template.prompt(messages, conversation.tools, thinking) + lead
            prompt = self._following(prompt, last, text)
            answer = self._after(text[-_OVERLAP:], said)
            # An answer may quote an end token, and goes on all the same.
            ends = self.end_tokens
            ends = ends if ends.isdisjoint(answer[:-1]) else ends.difference(answer[:-1])
            spans = self.spans(answer, said, message)
            room = len(answer) + _ROOM_PAST_A_LOG
            yield Request(prompt, room, ends, answer, logged=True, spans=spans)
            messages.append(message)

    def spans(self, ids: tuple[int, ...], text: str, message: dict[str, Any]) -> tuple[Span, ...]:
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

    def _following(self, ids: SharedTokens, last: str, text: str) -> SharedTokens:
        """The ids of `text`, sharing their start with `ids`, which are those of `last`."""
        encode = self.tokenizer.encode
        letters = (np.frombuffer(one.encode("utf-32-le"), np.int32) for one in (last, text))
        if (start := _agreeing(*letters) - _OVERLAP) > 0:
            old, new = encode(last[start:]), encode(text[start:])
            same = _agreeing(old, new)
            checked = old[same - _AGREEING :]
            if same > _AGREEING and np.array_equal(np.asarray(ids)[-len(checked) :], checked):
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
