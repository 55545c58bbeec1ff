"""A decision in plain words: what to run, what to expect, and what else the ranking shows."""

from collections.abc import Iterator

import polars as pl

from workbench.core.formats import counted
from workbench.models import locate
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.candidates import FAMILIES
from workbench.speculation.advisor.decision import OFF, ON, UNSURE, Row
from workbench.speculation.advisor.ranking import Forecast
from workbench.speculation.advisor.setup import Setup
from workbench.speculation.drafters.setting import Setting

_IN_MLX = "for text in wb.stream_mlx(model, tokenizer, prompt, drafter={}): print(text, end='')"
_IN_LLAMA = "Llama(path, draft_model=wb.draft_model(path, {}), logits_all=True)"
_NO_FLAG = "No llama-server flag produces that."


class Verdict:
    """For the `rows` of one workload, or of all together."""

    def __init__(self, rows: pl.DataFrame, forecast: Forecast, setup: Setup) -> None:
        self._rows, self._forecast, self._setup = rows, forecast, setup
        self.outcome, self.row = decision.decide(decision.runnable(rows, in_server=setup.in_server))

    @property
    def headline(self) -> str:
        """What to do, and what it gains."""
        if (row := self.row) is None:
            return f"{self.outcome}. No drafter was tried cold."
        evidence = (
            f"{_gain(row)}, from {counted(row['conversations'], 'conversation')} "
            f"and {counted(row['tokens'], 'token')}"
        )
        best = f"{self.outcome}. The best setting, {self._name(row)}, is {evidence}"
        if self.outcome == OFF:
            return f"{best}, which is no clear gain."
        if self.outcome == UNSURE:
            return f"{best}. {_doubt(row)}"
        sentences = [f"{ON}. Run `{self._how_to_run(row)}`."]
        if self._setup.in_server and not row["server_flags"]:
            sentences.append(_NO_FLAG)
        sentences.append(f"{'That' if self._is_served(row) else row['label']} is {evidence}.")
        if (real := decision.measured(row)) and real.side_of() == "cannot tell":
            sentences.append("That measurement is within noise; more repeats would settle it.")
        return " ".join(sentences)

    @property
    def brief(self) -> str:
        if (row := self.row) is None:
            return f"{self.outcome}."
        text = f"{self.outcome}. The best setting, {self._name(row)}, is {_gain(row)}."
        return f"{text} {_doubt(row)}" if self.outcome == UNSURE else text

    @property
    def remarks(self) -> str:
        found = [*self._weak_spots(self.row), *self._rivals(self.row)] if self.row else []
        return " ".join(dict.fromkeys([*found, *self._asides()]))

    def _is_served(self, row: Row) -> bool:
        return self._setup.in_server and row["server_flags"] is not None

    def _name(self, row: Row) -> str:
        return f"`{row['server_flags']}`" if self._is_served(row) else row["label"]

    def _how_to_run(self, row: Row) -> str:
        setting = self._forecast.setting(row)
        if self._is_served(row):
            return self._setup.command(setting)
        return (_IN_LLAMA if self._setup.in_server else _IN_MLX).format(_in_python(setting))

    def _weak_spots(self, row: Row) -> Iterator[str]:
        if self.outcome == ON and row.get("worst_speedup", 1) < decision.HARMLESS:
            yield f"It would slow {row['worst_workload']} to {row['worst_speedup']:.2f}×."
        if (sampling := self._setup.server_sampling) and (there := row["at_server_temperature"]):
            pays_no_more = self.outcome == ON and there < decision.WORTHWHILE
            yield (
                f"At llama-server's own temperature, {sampling.temperature:g}, that setting is "
                f"predicted at {there:.2f}×{', so leave it off there' if pays_no_more else ''}."
            )

    def _rivals(self, chosen: Row) -> Iterator[str]:
        """What `adaptive` would add, and a drafter of the user's own if that is better still."""
        cold = decision.drafters_in(self._rows, "isolated").filter(pl.col("server_flags").is_null())
        for row in pl.concat([cold.filter(drafter="adaptive").head(1), cold.head(1)]).to_dicts():
            if row["label"] == chosen["label"]:
                continue
            text = f"{row['label']} is {_gain(row)}"
            if row["predicted_speedup"] <= chosen["predicted_speedup"]:
                if row["drafter"] == "adaptive":
                    yield f"{text}, so it would add nothing."
            elif decision.outcome(row) != ON:
                yield f"{text}."
            else:
                no_flag = f" {_NO_FLAG}" if self._setup.in_server else ""
                yield f"{text}.{no_flag} In Python, use `{self._how_to_run(row)}`."

    def _asides(self) -> Iterator[str]:
        served = decision.runnable(self._rows, in_server=True)
        stock = served.filter(drafter="ngram-cache", settings="")
        for row in stock.filter(pl.col("predicted_high") < 1, pl.col("drafted") > 0).to_dicts():
            yield (
                f"Stock ngram-cache would slow it to {row['predicted_speedup']:.2f}×: with "
                f"{row['accepted'] / row['drafted']:.0%} of its guesses right, its passes cost "
                "more than they save."
            )
        if warm := decision.decide(decision.drafters_in(self._rows, "shared")).row:
            yield f"Warm from earlier requests, {warm['label']} is {_gain(warm)}."
        if (model := self._setup.model) and model.has_mtp_head:
            yield (
                "This model has a multi-token prediction head, which may beat every drafter here. "
                "Try `--spec-type draft-mtp` in a recent llama-server."
            )
        if model and (caveat := locate.caveat(model.name)):
            yield caveat


def _gain(row: Row) -> str:
    text = "predicted at {predicted_speedup:.2f}× ({predicted_low:.2f} to {predicted_high:.2f})"
    if real := decision.measured(row):
        bounds = "" if real.low is None else f" ({real.low:.2f} to {real.high:.2f})"
        text += f" and measured at {real.value:.2f}×{bounds}"
    return text.format_map(row)


def _doubt(row: Row) -> str:
    if decision.outcome(row | {"measured_speedup": None}) == ON:
        return "The runs do not bear that out; use more repeats."
    return "That is too little evidence; give more of your prompts or logs."


def _in_python(setting: Setting) -> str:
    """Settings that are not numbers are left to `advice.drafter`."""
    name, changes = f'"{setting.name}"', setting.changes
    numbers = all(type(value) in (int, float) for value in changes.values())
    if not (numbers and setting.is_built_in and setting.name in FAMILIES):
        return f"advice.drafter({name})"
    return f"wb.drafter({name}, {', '.join(setting.settings_text.split())})" if changes else name
