"""Large models' public answers, which `adaptive` is fitted and scored on. None is kept here.

The folder holds FastChat's question and answer files under these names:

- `chat-*` and `revision-*`: MT-Bench and MT-Redundant answered by Qwen2.5-7B, from
  RazvanDu/CopySpec at 8797be89 (MIT).
- `japanese-*`: Japanese MT-Bench answered by GPT-4o, from Stability-AI/FastChat at e37eb28e
  (Apache-2.0).
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from workbench.chats.transcript import Transcript
from workbench.text.tokenizers import Tokenizer

MODELS = {"chat": "qwen2.5-7b", "revision": "qwen2.5-7b", "japanese": "gpt-4o"}
Turns = list[tuple[str, str]]
_SYSTEM = "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n"


def is_unseen(question: int) -> bool:
    """A quarter of the questions take no part in fitting or in choosing between ideas."""
    return question % 4 == 0


def conversations(folder: Path) -> dict[str, dict[int, Turns]]:
    """By workload and question. `quoting` is made up: a call that saves an answer's code."""
    found = {}
    for name, model in MODELS.items():
        asked = {row["question_id"]: row["turns"] for row in _rows(folder / f"{name}-question")}
        found[name] = {
            row["question_id"]: list(
                zip(asked[row["question_id"]], row["choices"][0]["turns"], strict=False)
            )
            for row in _rows(folder / f"{name}-{model}")
        }
    found["quoting"] = {
        question: [_saving(code[1])]
        for name in ("chat", "japanese")
        for question, turns in found[name].items()
        if (code := re.search(r"```\w+\n(.{200,}?)```", turns[-1][1], re.DOTALL))
    }
    return found


def _rows(stem: Path) -> Iterator[dict]:
    return map(json.loads, Path(f"{stem}.jsonl").read_text("utf-8").rstrip().split("\n"))


def _saving(code: str) -> tuple[str, str]:
    call = {"name": "write_file", "arguments": {"path": "main", "text": code}}
    return f"Save this file:\n\n{code}", json.dumps(call, ensure_ascii=False)


def transcripts(turns: Turns, tokenizer: Tokenizer, workload: str) -> list[Transcript]:
    """In ChatML, whatever the tokenizer."""
    made, text = [], _SYSTEM
    for question, answer in turns:
        text += f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
        prompt, ids = (tuple(tokenizer.encode(part).tolist()) for part in (text, answer))
        made.append(Transcript(prompt, len(ids), answer=ids, workload=workload))
        text += f"{answer}<|im_end|>\n"
    return made
