"""Records the two answers that the site's essay plays: python -m data.make.essay_answers MODEL

The model answers greedily. The chat template's own tokens are left out, so that a drafter on the
page sees exactly what the reader sees.
"""

import json
import re
import sys

import workbench as wb
from workbench.models.curve import VerifyCurve
from workbench.publish.site import answers
from workbench.speculation.drafters.adaptive import Adaptive

CURVE = "m4-air-4b"
PROMPTS = {
    "edit": """Rename the variable cost to owed.
def total(items, tax):
    cost = 0
    for item in items:
        cost += item.price
    fee = shipping(items)
    return cost * tax + fee""",
    "story": "Tell a very short story about a lighthouse keeper.",
}
# Unless it is shown the first change, so small a model only copies.
BEGUN = {"edit": "def total(items, tax):\n    owed", "story": ""}
MOST_TOKENS = 110


def main(path: str) -> None:
    model = wb.model(path)
    tokenizer, recorded, used = model.tokenizer, {}, set()
    for name, prompt in PROMPTS.items():
        written = wb.generate(
            prompt, model=model, drafter="none", begun=BEGUN[name], max_tokens=MOST_TOKENS
        )
        text = BEGUN[name] + written.text
        print(text)
        # The first paragraph, or as many whole sentences of it as fit.
        text = text.partition("\n\n")[0]
        if name == "story":
            text = text[: max(end.end() for end in re.finditer(r"(?<!Mr)\.", text))]
        ids = [*tokenizer.encode(BEGUN[name]).tolist(), *written.token_ids]
        while len(tokenizer.decode(ids)) > len(text):
            ids.pop()
        answer = answers.Answer(tokenizer.encode(f"{prompt}\n").tolist(), ids)
        with Adaptive(VerifyCurve.of(CURVE), tokenizer=tokenizer) as drafter:
            passes = answer.played_by(drafter, answers.LONGEST_DRAFT)
        recorded[name] = {"prompt": answer.prompt, "tokens": answer.tokens, "adaptive": passes}
        used |= {*answer.prompt, *answer.tokens}
    spelling = {token: tokenizer.decode([token]) for token in sorted(used)}
    record = {"model": model.name, "curve": CURVE, "answers": recorded, "spelling": spelling}
    answers.FILE.write_text(json.dumps(record, separators=(",", ":")) + "\n", "utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
