"""Writes adaptive's weights and sample text as C: `python embed.py DATA_FOLDER OUTPUT`."""

import json
import sys
from itertools import accumulate
from pathlib import Path


def pieces(name: str, texts: list[str]) -> str:
    encoded = [text.encode() for text in texts]
    content = ",".join(map(str, b"".join(encoded)))
    ends = ",".join(map(str, accumulate(map(len, encoded))))
    return (
        f"const wb_pieces {name} = {{(const char *)(const unsigned char[]){{{content}}},\n"
        f"    (const uint32_t[]){{{ends}}}, {len(texts)}}};"
    )


def source(data: Path) -> str:
    fitted = json.loads((data / "adaptive.json").read_text("utf-8"))
    sample = "\n".join(path.read_text("utf-8") for path in sorted(data.glob("primer/*.txt")))
    weights = ",".join(f"{weight}.0f / 1000" for weight in fitted["thousandths"])
    lines = [
        '#include "serve/open.h"',
        f"const float WB_WEIGHTS[] = {{{weights}}};",
        pieces("WB_NAMED", fitted["pieces"]),
        pieces("WB_SAMPLE", [sample]),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(source(Path(sys.argv[1])), "utf-8")
