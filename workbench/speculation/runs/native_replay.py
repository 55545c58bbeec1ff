"""Feeds transcripts and drafters to the replay in C (native/drafters/replay.c), on all cores."""

from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.chats.transcript import SharedPrompt, Transcript
from workbench.core.binding import Handle, lib, new, pointer_to, query, raise_for
from workbench.core.host.processor import usable_cpus
from workbench.core.progress import Progress
from workbench.speculation.drafters.running import InC, Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs.loop import COUNTS

# wb_score and wb_scored_step.
SCORE = np.dtype([*((name, "i4") for name in COUNTS), ("draft_ms", "f4"), ("passes_ms", "f8")])
STEP = np.dtype([("emitted", "i4"), ("drafted", "i4"), ("accepted", "i4"), ("passes_ms", "f4")])
# These take no feedback, so settings that agree on what shapes the index can share one.
_INDEX_SETTINGS = {
    "sam": (),
    "ngram-cache": ("stage", "static", "dynamic", "limits"),
    "ngram-simple": (),
    "prompt-lookup": (),
    "suffix": ("depth", "remembered"),
}
_POLL_SECONDS = 0.05


def plays_in_c(setting: Setting) -> bool:
    return setting.is_built_in and setting.family != "ceiling"


def _state(setting: Setting) -> str:
    """ngram-simple learns nothing from a request, so one index serves it in every state."""
    return "isolated" if setting.family == "ngram-simple" else setting.state


def index_key(setting: Setting) -> Hashable:
    """Settings with equal keys can play as one `Team`."""
    shaping = _INDEX_SETTINGS.get(setting.family)
    # What the server's ngram-cache counts depends on when it is asked for a draft.
    if shaping is None or _state(setting) == "server":
        return object()
    values = [setting.settings[name] for name in shaping]
    known = (value if isinstance(value, Hashable) else id(value) for value in values)
    return setting.family, _state(setting), *known


class PackedTranscripts:
    """Transcripts as `wb_transcript`, with what each shares with the one before stored once."""

    def __init__(self, requests: Sequence[Transcript]) -> None:
        self.requests = requests
        self.table = np.zeros((len(requests), 5), np.int64)
        text = np.empty(
            max((len(one.prompt) + len(one.answer) for one in requests), default=0), "i4"
        )
        pieces, start, length = [text[:0]], 0, 0
        for row, one, last in zip(self.table, requests, [None, *requests], strict=False):
            known, end = _from_where_they_part(one, last)
            kept = known + _shared_start(text[known:length], end)
            length = known + len(end)
            text[known:length] = end
            row[:] = start, kept, len(one.prompt), len(one.answer), one.max_tokens
            pieces.append(text[kept:length].copy())
            start += length - kept
        self.tokens = np.concatenate(pieces)
        self.longest = len(text)
        ends = [one.end_tokens for one in requests]
        changes = [at for at in range(1, len(ends)) if ends[at] != ends[at - 1]]
        self.same_ends_until = [*changes, len(ends)]


def _from_where_they_part(one: Transcript, last: Transcript | None) -> tuple[int, NDArray[Any]]:
    """How much of its text it is known to share with `last`, and the rest."""
    known = 0
    rest: ArrayLike = one.prompt
    if last and isinstance(one.prompt, SharedPrompt) and isinstance(last.prompt, SharedPrompt):
        known = one.prompt.surely_shared(last.prompt)
        rest = one.prompt.last(len(one.prompt) - known)
    return known, np.concatenate([np.asarray(part, np.int32) for part in (rest, one.answer)])


def _shared_start(first: NDArray[Any], second: NDArray[Any]) -> int:
    return int(np.append(first[: len(second)] != second[: len(first)], True).argmax())


class Player(NamedTuple):
    """A setting, and the arrays that its replay fills."""

    setting: Setting
    scores: NDArray[Any]
    steps: NDArray[Any] | None


class Team:
    """Settings that play from one index."""

    def __init__(self) -> None:
        self.members: list[Player] = []
        self.job, self._replay = new("wb_job *"), new("wb_playback *")

    @property
    def played(self) -> int:
        return self._replay.played * len(self.members)

    def play(self, packed: PackedTranscripts, target: Target) -> None:
        curve, replay, leader = target.curve, self._replay, self.members[0].setting
        assert curve is not None
        depths, costs = np.array(curve.depths, np.float64), np.array(curve.pass_ms, np.float64)
        text = np.empty(packed.longest, np.int32)
        replay.curve = {
            "batches": curve.largest_batch,
            "depth_count": len(depths),
            "depths": pointer_to(depths),
            "pass_ms": pointer_to(costs),
        } | {
            name: getattr(curve, name)
            for name in ("replays", "resize_ms", "checkpoint_ms", "restore_ms")
        }
        replay.transcripts, replay.tokens = pointer_to(packed.table), pointer_to(packed.tokens)
        replay.text, replay.isolated = pointer_to(text), _state(leader) == "isolated"
        # A drafter is made knowing the end tokens, so an isolated one is remade if they change.
        for end in packed.same_ends_until if replay.isolated else [len(packed.requests)]:
            with ExitStack() as stack:
                first = packed.requests[replay.next]
                players = new("wb_player[]", len(self.members))
                for player, (one, scores, steps) in zip(players, self.members, strict=True):
                    if one is not leader and one.family != "ngram-cache":  # only lengths differ
                        settings = _made(one, first, target)
                        assert settings is not None
                        player.settings = stack.enter_context(settings.held())
                    player.longest, player.scores = one.longest_draft, pointer_to(scores)
                    if steps is not None:
                        player.steps = pointer_to(steps)
                while replay.next < end:
                    handle = _made(leader, first, target)
                    arguments = replay, end, handle, players, len(players), self.job
                    raise_for(query(lib.wb_replay_play, *arguments), self.job)


def _made(setting: Setting, request: Transcript, target: Target) -> Handle | None:
    if _state(setting) != setting.state:
        setting = replace(setting, state=_state(setting))
    running = setting.start(replace(target, end_tokens=request.end_tokens))
    return running.drafter.handle if isinstance(running, InC) else None


def play(teams: list[Team], requests: Sequence[Transcript], target: Target, bar: Progress) -> None:
    """Advances `bar` by one for each token and setting."""
    packed, before = PackedTranscripts(requests), bar.done
    with ThreadPoolExecutor(usable_cpus()) as pool:
        try:
            # The large teams first, so that none is left to run alone at the end.
            ordered = sorted(teams, key=lambda team: -len(team.members))
            running = {pool.submit(team.play, packed, target) for team in ordered}
            while running:
                ended, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                bar.move_to(before + sum(team.played for team in teams))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for team in teams:
                team.job.cancel = 1
