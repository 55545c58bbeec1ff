"""All that a user gave to be scored."""

from collections import Counter
from dataclasses import dataclass

from workbench.chats.conversation import Conversation
from workbench.chats.reading import BEYOND_MAX_PROMPTS, LeftOut
from workbench.chats.transcript import Transcript
from workbench.core.checks import whole_number


@dataclass(frozen=True)
class Log:
    """In the order read. A file of transcripts gives entries that are token ids already."""

    entries: list[Conversation | Transcript]
    left_out: list[LeftOut]

    @property
    def conversations(self) -> list[Conversation]:
        return [entry for entry in self.entries if isinstance(entry, Conversation)]

    @property
    def needs_answers(self) -> bool:
        return not all(conversation.logged for conversation in self.conversations)

    def first_of_each(self, max_prompts: int, *, logs_too: bool = True) -> "Log":
        """Leaves out all but the first `max_prompts` conversations of each workload."""
        limit = whole_number("max_prompts", max_prompts, 1, 10**6)
        entries, left_out = [], list(self.left_out)
        seen: Counter[str] = Counter()
        for entry in self.entries:
            if isinstance(entry, Conversation) and (logs_too or not entry.logged):
                seen[entry.workload] += 1
                if seen[entry.workload] > limit:
                    left_out.append(LeftOut(entry.place, BEYOND_MAX_PROMPTS))
                    continue
            entries.append(entry)
        return Log(entries, left_out)
