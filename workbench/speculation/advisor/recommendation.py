"""A decision in plain words: what to run, what to expect, and what that holds for."""

import re
import shlex
from dataclasses import dataclass

import polars as pl

from workbench.core.formats import counted
from workbench.core.provenance import Provenance, origin_of, ran_on
from workbench.models import locate
from workbench.models.curve import VerifyCurve
from workbench.models.engine import Description
from workbench.models.sampling import Sampling
from workbench.speculation.advisor import decision
from workbench.speculation.advisor.candidates import FAMILIES
from workbench.speculation.advisor.decision import OFF, ON, UNSURE, Decision, Row

_IN_MLX = "for text in wb.stream_mlx(model, tokenizer, prompt, drafter={}): print(text, end='')"
_IN_LLAMA = "Llama(path, draft_model=wb.draft_model(path, {}), logits_all=True)"
OTHER_PROGRAMS = (
    "Ollama takes no flags. Recent versions start llama-server and pass on LLAMA_ARG_SPEC_TYPE, "
    "which picks a type but only at its stock sizes. LM Studio speculates with a draft model, and "
    "has no n-gram drafter. llama-server can run the GGUF files of both."
)


@dataclass(frozen=True)
class Scope:
    """What the advice holds for."""

    curve: VerifyCurve
    model: Description | None = None
    sampling: Sampling | None = None  # None if every answer came from a log
    server_sampling: Sampling | None = None  # if that was tried as well
    in_server: bool = True  # whether llama-server reads the model
    options: tuple[str, ...] = ()  # of llama-server, as the model was timed
    runs_on: str = ""  # where the real runs were

    def __str__(self) -> str:
        timed = ran_on(origin_of(self.curve))
        model = self.model.name if self.model else "the model that wrote these answers"
        sampling = self.sampling or "the temperature that the answers were written with"
        text = f"This holds for {f'{model} {timed}'.strip()}, at {sampling}, one request at a time."
        if Provenance.parse(self.curve.source).kind != "measured":
            typed = self.curve.source == Provenance("estimated").source
            curve = "the curve that was given" if typed else f"a curve {self.curve.source}"
            text += f" Predictions come from {curve}."
        if self.runs_on not in ("", timed):
            text += f" The real runs were {self.runs_on}."
        return text

    def how_to_run(self, row: Row) -> str:
        if not (self.in_server and row["server_flags"]):
            return (_IN_LLAMA if self.in_server else _IN_MLX).format(_in_python(row))
        path = str(self.model.path) if self.model else "MODEL.gguf"
        words = ["llama-server", "-m", path, *self.options]
        words += ["-np", "1"] * (row["state"] == "server")
        if (sampling := self.sampling) is not None:
            words += ["--temp", f"{sampling.temperature:g}"]
            cuts = {"--top-k": sampling.top_k, "--top-p": sampling.top_p, "--min-p": sampling.min_p}
            words += [] if sampling.greedy else [str(word) for cut in cuts.items() for word in cut]
        return f"{shlex.join(words)} {row['server_flags']}"


def _in_python(row: Row) -> str:
    """Settings that are not numbers are left to `advice.drafter`."""
    name, pairs = f'"{row["drafter"]}"', row["settings"].split()
    numbers = all(re.fullmatch(r"\w+=[-.\d]+", pair) for pair in pairs)
    if not numbers or row["drafter"] not in FAMILIES:
        return f"advice.drafter({name})"
    return f"wb.drafter({', '.join([name, *pairs])})" if pairs else name


def gain(row: Row) -> str:
    text = "predicted at {predicted_speedup:.2f}× ({predicted_low:.2f} to {predicted_high:.2f})"
    if real := decision.measured(row):
        bounds = "" if real.low is None else f" ({real.low:.2f} to {real.high:.2f})"
        text += f" and measured at {real.value:.2f}×{bounds}"
    return text.format_map(row)


def headline(chosen: Decision, scope: Scope) -> str:
    """What to do, and what it gains."""
    if (row := chosen.row) is None:
        return f"{chosen.outcome}. No drafter was tried cold."
    served = scope.in_server and row["server_flags"]
    name = f"`{row['server_flags']}`" if served else row["label"]
    evidence = (
        f"{counted(row['conversations'], 'conversation')} and {counted(row['tokens'], 'token')}"
    )
    if chosen.outcome == ON:
        subject = (
            "That" if served else "No llama-server flag produces that. " * scope.in_server + name
        )
        text = f"{ON}. Run `{scope.how_to_run(row)}`. {subject} is {gain(row)}, from {evidence}."
        if (real := decision.measured(row)) and real.side_of() == "cannot tell":
            text += " That measurement is within noise; more repeats would settle it."
        return text
    best = f"The best setting, {name}, is {gain(row)}, from {evidence}"
    if chosen.outcome == OFF:
        return f"{OFF}. {best}, which is no clear gain."
    return f"{chosen.outcome}. {best}. {_why_unsure(row)}"


def _why_unsure(row: Row) -> str:
    if decision.outcome(row | {"measured_speedup": None}) == ON:
        return "The runs do not bear that out; use more repeats."
    return "That is too little evidence; give more of your prompts or logs."


def briefly(chosen: Decision) -> str:
    if (row := chosen.row) is None:
        return f"{chosen.outcome}."
    name = f"`{row['server_flags']}`" if row["server_flags"] else row["label"]
    text = f"{chosen.outcome}. The best setting, {name}, is {gain(row)}."
    return f"{text} {_why_unsure(row)}" if chosen.outcome == UNSURE else text


def verdict(rows: pl.DataFrame, chosen: Decision, scope: Scope) -> list[str]:
    """The headline, what it holds for, and then what else the `rows` show."""
    found = [headline(chosen, scope), str(scope)]
    if (row := chosen.row) is not None:
        found += _weak_spots(row, chosen.outcome, scope)
        found += _beyond_the_server(rows, row, scope)
    stock = decision.runnable(rows, in_server=True).filter(drafter="ngram-cache", settings="")
    for row in stock.filter(pl.col("predicted_high") < 1, pl.col("drafted") > 0).to_dicts():
        found.append(
            f"Stock ngram-cache would slow it to {row['predicted_speedup']:.2f}×: with "
            f"{row['accepted'] / row['drafted']:.0%} of its guesses right, its passes cost more "
            "than they save."
        )
    if warm := decision.decide(decision.drafters_in(rows, "shared")).row:
        found.append(f"Warm from earlier requests, {warm['label']} is {gain(warm)}.")
    if scope.model and scope.model.has_mtp_head:
        found.append(
            "This model has a multi-token prediction head, which may beat every drafter here. "
            "Try `--spec-type draft-mtp` in a recent llama-server."
        )
    caveat = locate.caveat(scope.model.name) if scope.model else ""
    return [*found, caveat] if caveat else found


def _weak_spots(row: Row, outcome: str, scope: Scope) -> list[str]:
    found = []
    if outcome == ON and row.get("worst_speedup", 1) < decision.HARMLESS:
        found.append(f"It would slow {row['worst_workload']} to {row['worst_speedup']:.2f}×.")
    if scope.server_sampling and (there := row.get("at_server_temperature")):
        off = ", so leave it off there" * (outcome == ON and there < decision.WORTHWHILE)
        found.append(
            f"At llama-server's own temperature, {scope.server_sampling.temperature:g}, that "
            f"setting is predicted at {there:.2f}×{off}."
        )
    return found


def _beyond_the_server(rows: pl.DataFrame, chosen: Row, scope: Scope) -> list[str]:
    """What `adaptive` would add, and a drafter of the user's own if that is better still."""
    others = decision.drafters_in(rows, "isolated").filter(pl.col("server_flags").is_null())
    found = []
    for row in pl.concat([others.filter(drafter="adaptive").head(1), others.head(1)]).to_dicts():
        better = row["predicted_speedup"] > chosen["predicted_speedup"]
        if row["label"] == chosen["label"] or not (better or row["drafter"] == "adaptive"):
            continue
        text = f"{row['label']} is {gain(row)}"
        if better and decision.outcome(row) == ON:
            text += ". No llama-server flag produces that" * scope.in_server
            text += f". In Python, use `{scope.how_to_run(row)}`"
        found.append(f"{text}." if better else f"{text}, so it would add nothing.")
    return list(dict.fromkeys(found))
