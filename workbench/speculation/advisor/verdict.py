"""A decision in plain words: what to run, what to expect, and what else the ranking shows."""

import shlex
from collections.abc import Iterator

import polars as pl

from workbench.core.formats import counted
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.candidates import FAMILIES
from workbench.speculation.advisor.decision import OFF, ON, UNSURE, Row
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.setting import SERVE, Setting

_IN_MLX = "for text in wb.stream_mlx(model, tokenizer, prompt, drafter={}): print(text, end='')"
_IN_LLAMA = "Llama(path, draft_model=wb.draft_model(path, {}), logits_all=True)"
# llama-cpp-python's own loop would leave rejected guesses in a hybrid's state.
_IN_OURS = "wb.generate(prompt, model=path, drafter={})"
_NO_FLAG = "No llama-server flag produces that."
# For a line that speculates already.
_CHANGES = {ON: "Change your line", OFF: "Keep your line", UNSURE: UNSURE}


class Verdict:
    """For the `rows` of one workload, or of all together."""

    def __init__(self, rows: pl.DataFrame, forecast: Forecast, setup: Setup) -> None:
        self._rows, self._forecast, self._setup = rows, forecast, setup
        self._speculates = forecast.baseline.family != "none"
        self._outcome, self.row = decision.choose(
            rows, forecast, in_server=setup.in_server, built=setup.patched is not None
        )
        self.outcome = _CHANGES[self._outcome] if self._speculates else self._outcome

    @property
    def advised(self) -> Setting | None:
        """What to run, which may be what runs today."""
        if self._outcome == ON and self.row:
            return self._forecast.setting(self.row)
        return self._forecast.baseline if self._outcome == OFF else None

    @property
    def command(self) -> list[str] | None:
        if self.advised is self._forecast.baseline and self._setup.in_server:
            return self._setup.line.words
        return self._setup.command(self.advised) if self.advised else None

    @property
    def prompt_first(self) -> str:
        """Empty unless the prompt is most of the wait."""
        share = self._rows["prompt_share"][0]
        if share is None or share <= 0.5:
            return ""
        return (
            f"Reading the prompt is {share:.0%} of your wait, and speculation cannot shorten that."
        )

    @property
    def headline(self) -> str:
        """What to do, and what it gains."""
        if (row := self.row) is None:
            return f"{self.outcome}. No drafter was tried cold."
        setting = self._forecast.setting(row)
        if self._outcome != ON:
            best = "other setting" if self._speculates else "setting"
            name = f"`{row['server_flags']}`" if self._is_stock(row) else row["label"]
            end = "That is no clear gain." if self._outcome == OFF else _doubt(row)
            return f"{self.outcome}. The best {best}, {name}, is {self._evidence(row)} {end}"
        subject = "Generation" if self._setup.command(setting) else row["label"]
        no_flag = f" {_NO_FLAG}" if self._setup.in_server and subject != "Generation" else ""
        run = f"Run `{self._how_to_run(setting)}`.{no_flag}"
        return f"{self.outcome}. {run} {subject} is {self._evidence(row)}"

    def _evidence(self, row: Row) -> str:
        text = _gain(row) + (" against your line" if self._speculates else "")
        if row["wait_speedup"] is not None:
            text += f", and the whole wait at {row['wait_speedup']:.2f}×"
        text += f", from {counted(row['conversations'], 'conversation')}"
        text += f" and {counted(row['tokens'], 'token')}."
        if row["requests"] == 1:
            text += " That one answer also chose the setting, so expect less on others."
        return text + _check(row)

    def _is_stock(self, row: Row) -> bool:
        return self._setup.in_server and row["server_flags"] is not None

    def _how_to_run(self, setting: Setting) -> str:
        if words := self._setup.command(setting):
            return shlex.join(words)
        if not self._setup.in_server:
            return _IN_MLX.format(_in_python(setting))
        return (_IN_OURS if self._forecast.curve.replays else _IN_LLAMA).format(_in_python(setting))

    @property
    def remarks(self) -> str:
        return " ".join([*self._rivals(), *self._asides()])

    def _rivals(self) -> Iterator[str]:
        """What our own drafter would add, and each of the user's own."""
        cold = decision.drafters_in(self._rows, "isolated").filter(pl.col("server_flags").is_null())
        served = decision.drafters_in(self._rows, "server").filter(drafter=SERVE)
        ours = [served if len(served) else cold.filter(drafter="adaptive")]
        own = [
            part
            for part in cold.partition_by("drafter", maintain_order=True)
            if not self._forecast.setting(part.row(0, named=True)).is_built_in
        ]
        for part in (*own, *ours):
            for row in self._forecast.held_out(part).head(1).to_dicts():
                yield from self._rival(row)

    def _rival(self, row: Row) -> Iterator[str]:
        setting, chosen = self._forecast.setting(row), self.row
        if not (chosen and row["label"] == chosen["label"]):
            yield f"{row['label']} is {_gain(row)}.{_check(row)}"
            ahead = not chosen or decision.expected(row) > decision.expected(chosen)
            if ahead and decision.outcome(row) == ON:
                yield self._offer(setting)
        if not setting.is_built_in and row["draft_share"] >= 0.01:
            yield (
                f"{row['drafter']} spends {row['draft_share']:.0%} of the time in Python; without "
                f"that it would give {row['predicted_speedup'] / (1 - row['draft_share']):.2f}×."
            )

    def _offer(self, setting: Setting) -> str:
        if setting.name != SERVE:
            no_flag = f"{_NO_FLAG} " if self._setup.in_server else ""
            return f"{no_flag}In Python, use `{self._how_to_run(setting)}`."
        line = f"It runs as `{self._how_to_run(setting)}`"
        return f"{line}." if self._setup.patched else f"{line}, and builds for some minutes first."

    def _asides(self) -> Iterator[str]:
        served = decision.drafters_in(decision.as_served(self._rows), "isolated", "server")
        stock = (
            served.filter(drafter="ngram-cache", settings="")
            if not self._speculates
            else served[:0]
        )
        for row in stock.filter(pl.col("predicted_high") < 1, pl.col("drafted") > 0).to_dicts():
            yield (
                f"Stock ngram-cache would slow it to {row['predicted_speedup']:.2f}×: with "
                f"{row['accepted'] / row['drafted']:.0%} of its guesses right, its passes cost "
                "more than they save."
            )
        shared = self._forecast.held_out(decision.drafters_in(self._rows, "shared"))
        if warm := decision.decide(shared).row:
            yield f"Warm from earlier requests, {warm['label']} is {_gain(warm)}."


def _gain(row: Row) -> str:
    text = "predicted at {predicted_speedup:.2f}× ({predicted_low:.2f} to {predicted_high:.2f})"
    return text.format_map(row)


def _check(row: Row) -> str:
    if (real := decision.measured(row)) is None:
        return ""
    bounds = "" if real.low is None else f" ({real.low:.2f} to {real.high:.2f})"
    return (
        f" On a sample forecast at {row['checked_forecast']:.2f}×, it was measured at "
        f"{real.value:.2f}×{bounds}."
    )


def _doubt(row: Row) -> str:
    if decision.outcome(row | {"measured_speedup": None}) == ON:
        return "The runs do not bear that out; verify it with more repeats."
    return "That is too little evidence; give more of your prompts or logs."


def _in_python(setting: Setting) -> str:
    """Settings that are not numbers are left to `advice.drafter`."""
    name, changes = f'"{setting.name}"', setting.changes
    numbers = all(type(value) in (int, float) for value in changes.values())
    if not (numbers and setting.is_built_in and setting.name in FAMILIES):
        return f"advice.drafter({name})"
    return f"wb.drafter({name}, {', '.join(setting.settings_text.split())})" if changes else name
