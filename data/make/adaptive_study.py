"""Scores `adaptive`, cold, on large models' answers that it was not fitted on.

    python -m data.make.adaptive_study ANSWERS TOKENIZER

ANSWERS is the folder that data/make/public_answers.py describes.
"""

import sys
from pathlib import Path

from data.make import public_answers
from workbench.models.curve import VerifyCurve
from workbench.speculation.drafters.running import Target
from workbench.speculation.drafters.setting import Setting
from workbench.speculation.runs import simulate
from workbench.text.tokenizers import tokenizer

CURVE = "m2-ultra-7b"


def main(answers: str, vocabulary: str) -> None:
    ids = tokenizer(vocabulary)
    target = Target(VerifyCurve.of(CURVE), ids)
    for name, asked in public_answers.conversations(Path(answers)).items():
        unseen = [turns for number, turns in asked.items() if public_answers.is_unseen(number)]
        requests = [one for turns in unseen for one in public_answers.transcripts(turns, ids, name)]
        rows = simulate.score(requests, [Setting.of("adaptive")], target)
        plain, drafted = rows.select("plain_ms", "predicted_ms").sum().row(0)
        print(f"{name}: {plain / drafted:.2f}× on {len(requests)} answers, under {CURVE}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
