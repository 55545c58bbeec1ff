"""A small byte-level BPE, trained on the spot for when the default tokenizer cannot be had."""

import heapq
import itertools
import re
from collections import Counter, defaultdict

from workbench.text.pre_tokenizers import GPT2_WORDS
from workbench.text.stdlib import stdlib_files
from workbench.text.tokenizer_json import Description, byte_level_description
from workbench.text.vocabulary import BYTE_SPELLINGS, Vocabulary

VOCAB_SIZE = 4096
TRAINING_BYTES = 1_000_000

# GPT2_WORDS for ASCII, which is near enough to learn from.
_WORD = re.compile(rb" ?[A-Za-z]+| ?[0-9]+| ?[^\sA-Za-z0-9]+|\s+(?!\S)|\s+")

_Pair = tuple[str, str]


def training_text() -> bytes:
    """The start of the corpus `stdlib`."""
    text = b""
    for path in stdlib_files()[0]:
        text += path.read_bytes()
        if len(text) >= TRAINING_BYTES:
            break
    return text[:TRAINING_BYTES]


def train(text: bytes, vocab_size: int = VOCAB_SIZE) -> Description:
    """Joins the most frequent pair of neighbouring tokens, again and again."""
    frequencies = Counter(_WORD.findall(text))
    words = {word: [BYTE_SPELLINGS[byte] for byte in word] for word in frequencies}
    counts: Counter[_Pair] = Counter()
    holders: defaultdict[_Pair, set[bytes]] = defaultdict(set)

    def count_pairs(word: bytes, sign: int) -> list[_Pair]:
        pairs = list(itertools.pairwise(words[word]))
        for pair in pairs:
            counts[pair] += sign * frequencies[word]
            holders[pair].add(word)
        return pairs

    for word in words:
        count_pairs(word, +1)
    queue = sorted((-count, pair) for pair, count in counts.items())
    spellings = dict.fromkeys(BYTE_SPELLINGS)
    merges: dict[str, None] = {}
    while queue and len(spellings) < vocab_size:
        queued_count, best = heapq.heappop(queue)
        if -queued_count != counts[best]:
            continue  # Its present count has an entry of its own.
        changed: set[_Pair] = set()
        for word in holders.pop(best):
            changed.update(count_pairs(word, -1))
            words[word] = _joined(words[word], best)
            changed.update(count_pairs(word, +1))
        for pair in changed:
            if counts[pair] > 0:
                heapq.heappush(queue, (-counts[pair], pair))
        merges[" ".join(best)] = spellings["".join(best)] = None
    vocabulary = Vocabulary(list(spellings), frozenset(), "byte-level")
    return byte_level_description(vocabulary, list(merges), (GPT2_WORDS,))


def _joined(tokens: list[str], pair: _Pair) -> list[str]:
    result: list[str] = []
    for token in tokens:
        if result and (result[-1], token) == pair:
            result[-1] += token
        else:
            result.append(token)
    return result
