"""Fits adaptive's starting weights on the tuning transcripts, with its own online learning.

Run `python -m workbench.speculation.fit` after changing the features or the tuning prompts.
"""

import json
import random

from workbench.speculation.adaptive import FEATURES, WEIGHTS_FILE, Adaptive
from workbench.speculation.curve import TYPICAL_CPU
from workbench.speculation.requests import Request, read_transcripts
from workbench.speculation.workloads import TUNING

_EPOCHS, _FIRST_RATE, _LAST_RATE = 80, 0.05, 0.001


def fit(transcripts: list[Request]) -> list[float]:
    weights, order = [0.0] * FEATURES, random.Random(0)
    for epoch in range(_EPOCHS):
        rate = _FIRST_RATE * (_LAST_RATE / _FIRST_RATE) ** (epoch / (_EPOCHS - 1))
        for transcript in order.sample(transcripts, len(transcripts)):
            with Adaptive(TYPICAL_CPU, rate, weights) as learner:
                learner.append(transcript.prompt + transcript.answer[:1])
                learner.draft(1)  # from here on, what is appended is output
                learner.append(transcript.answer[1:])
                weights = learner.weights()
    return [round(weight, 3) for weight in weights]


if __name__ == "__main__":
    fitted = fit(read_transcripts(TUNING))
    WEIGHTS_FILE.write_text(json.dumps({"version": 1, "weights": fitted}) + "\n", "utf-8")
