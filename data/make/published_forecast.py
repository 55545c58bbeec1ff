"""Our forecast beside each published run on an M3 Pro: `python -m data.make.published_forecast`.

It prices the published counts as the advisor prices a head's, and runs no model.
"""

import numpy as np

from data.make.figures_page import as_toml
from workbench import published
from workbench.chats.transcript import Transcript
from workbench.models.curve import VerifyCurve
from workbench.models.heads import Draft
from workbench.results.folders import RECORDED
from workbench.speculation.drafters.heads import HeadSetting
from workbench.speculation.drafters.running import Target
from workbench.speculation.runs import head_replay

OUTPUT = RECORDED / "benchmarks" / "36-m3-pro.toml"
CURVE = VerifyCurve.of("m3-pro-27b")
DRAFT_MODEL_SHARE = 0.8 / 27  # of the model's weights
METHOD = """
Published by ishaanzee/specdec in October 2026, for Qwen3.8-27B Q4_K_M in llama-server b10964. The
forecasts are estimates from each row's own counts and that Mac's curve, so they test how we price
a head, and not how we forecast its acceptance. A head's own cost is fitted to the longest other row
of that head, as the advisor fits it to real runs. The draft model has no such row, so its cost is
its share of the weights, and each rejection costs this hybrid a second pass."""
FINDINGS = """
The other rows cannot be forecast: their passes were not counted, and their drafts vary in length
or run past the end of the curve."""


def costs(row: dict, tokens: float) -> tuple[float, float, float]:
    """A row's tokens, the model's time, and the head's if it were as slow as the model."""
    length, draft = row["n_max"], Draft(row["types"], row["label"])
    passes = row["drafted"] / length
    one = head_replay.Steps(*np.array([[1], [length], [length]]), np.array([True]))
    setting = HeadSetting.make(draft, length, 0)
    model_ms, head_ms = head_replay.costs_ms(Transcript((0,), 1), one, setting, Target(CURVE))
    if draft.is_head:
        return passes + row["accepted"], passes * model_ms[0], passes * head_ms[0]
    # Each second pass yields one more token, which tells how many there were.
    again = tokens - passes - row["accepted"]
    kept = (row["accepted"] - (passes - again) * length) / again
    second_ms = again * np.interp(kept + 1, range(CURVE.largest_batch), CURVE.pass_ms[0])
    return tokens, passes * model_ms[0] + second_ms, passes * head_ms[0] + second_ms


def main() -> None:
    rows = published.speculation().to_dicts()
    plain_ms = CURVE.pass_ms[0][0]
    fixed = [row for row in rows if row["p_min"] == 0 and row["drafted"]]
    # Some answers ended early. With drafts of one token, the counts say how many tokens there were.
    tokens = next(row["drafted"] + row["accepted"] for row in fixed if row["n_max"] == 1)
    table = [["Setting", "Published", "Forecast", "Error", "By the curve alone"]]
    for row in rows[1:]:
        cells = ["", "", ""]
        if row in fixed:
            share = DRAFT_MODEL_SHARE
            if others := [one for one in fixed if one["types"] == row["types"] and one is not row]:
                other = max(others, key=lambda one: one["n_max"])
                count, model_ms, head_ms = costs(other, tokens)
                share = (count * plain_ms / other["speedup"] - model_ms) / head_ms
            count, model_ms, head_ms = costs(row, tokens)
            forecast, alone = (
                count * plain_ms / ms for ms in (model_ms + share * head_ms, model_ms)
            )
            cells = [f"{forecast:.2f}×", f"{forecast / row['speedup'] - 1:+z.0%}", f"{alone:.2f}×"]
        table.append([row["label"], f"{row['speedup']:.2f}×", *cells])
    fields = {
        "title": "Forecasts beside a Mac's published runs",
        "machine": "Apple M3 Pro, published",
        "command": "python -m data.make.published_forecast",
        "method": " ".join(METHOD.split()),
        "table": table,
        "findings": " ".join(FINDINGS.split()),
    }
    OUTPUT.write_text(as_toml(fields), "utf-8")


if __name__ == "__main__":
    main()
