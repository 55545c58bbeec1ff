"""The file formats written afresh in plain Python, to check the library against."""

import struct
from collections import Counter, defaultdict

import numpy as np

MAX_COUNT = 2**31 - 1
CONSTMAP_MAGIC = 0x70616D63676E6767


def zipf_ids(count, seed=0, vocabulary=5000):
    return (np.random.default_rng(seed).zipf(1.3, count) % vocabulary).astype(np.int32)


def counted(ids, order=2):
    counts = defaultdict(Counter)
    ids = [int(token) for token in ids]
    for at in range(len(ids) - order):
        counts[tuple(ids[at : at + order])][ids[at + order]] += 1
    return {key: dict(followers) for key, followers in counts.items()}


def summed(*caches):
    total = defaultdict(Counter)
    for counts in caches:
        for key, followers in counts.items():
            total[key].update(followers)
    return {key: dict(followers) for key, followers in total.items()}


def llama_record(key, pairs, length=None):
    numbers = [*key, *[-1] * (4 - len(key)), len(pairs) if length is None else length]
    numbers += [number for pair in pairs for number in pair]
    return struct.pack(f"<{len(numbers)}i", *numbers)


def write_llama(path, counts):
    path.write_bytes(b"".join(llama_record(key, pairs.items()) for key, pairs in counts.items()))
    return path


def read_llama(path):
    numbers, counts, at = np.fromfile(path, "<i4").tolist(), {}, 0
    while at < len(numbers):
        key = tuple(token for token in numbers[at : at + 4] if token != -1)
        pairs = numbers[at + 5 : at + 5 + 2 * numbers[at + 4]]
        assert key not in counts
        counts[key] = dict(zip(pairs[::2], pairs[1::2], strict=True))
        assert len(counts[key]) == numbers[at + 4]
        at += 5 + len(pairs)
    return counts


def split_constmap(path):
    """Its pairs, and its map's bytes."""
    data = path.read_bytes()
    magic, pairs, map_bytes = struct.unpack_from("<3Q", data)
    assert (magic, len(data)) == (CONSTMAP_MAGIC, 24 + 8 * pairs + map_bytes)
    return np.frombuffer(data, "<i4", 2 * pairs, 24).reshape(-1, 2).tolist(), data[-map_bytes:]


def write_constmap(path, counts, serialise):
    pairs, stretches = [], {}
    for key, followers in counts.items():
        stretches[struct.pack("<2i", *key)] = len(pairs) << 24 | len(followers)
        pairs += sorted(followers.items())
    section = serialise(stretches)
    header = struct.pack("<3Q", CONSTMAP_MAGIC, len(pairs), len(section))
    path.write_bytes(header + np.array(pairs, "<i4").tobytes() + section)
    return path
