"""Times the reading of a million logged tokens, as short chats and as long ones.

Run `python data/make/log_loading.py TURNS [TOKENIZER]`, once for each length of chat.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import workbench as wb
from workbench.chats.transcribe import transcribe
from workbench.chats.workloads import read_log

_ANSWERS, _QUESTION_TOKENS, _ANSWER_TOKENS = 4000, 50, 250


def main(turns: int, source: str | None = None) -> None:
    tokenizer = wb.tokenizer(source)
    ids = wb.corpus("stdlib", tokenizer=tokenizer).prefix(7).tokens()
    exchanges = ids[: _ANSWERS * (_QUESTION_TOKENS + _ANSWER_TOKENS)].reshape(_ANSWERS, -1)
    messages = [
        {"role": role, "content": tokenizer.decode(part)}
        for one in exchanges
        for role, part in (("user", one[:_QUESTION_TOKENS]), ("assistant", one[_QUESTION_TOKENS:]))
    ]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        starts = range(0, len(messages), 2 * turns)
        rows = (json.dumps({"messages": messages[at : at + 2 * turns]}) for at in starts)
        log.write_text("\n".join(rows), "utf-8")
        start = time.process_time()
        read, reading = transcribe(read_log(log), tokenizer)
        seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(reading)
    print(
        f"{sum(len(one.answer) for one in read):,} tokens of answers and "
        f"{sum(len(one.prompt) for one in read):,} of prompts: {seconds:.1f} s of CPU, "
        f"{peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB at the peak"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), *sys.argv[2:])
