"""Fuzzes a cache reader: `python -m tests.native.fuzzing llama|constmap|native [CPU_SECONDS]`."""

import os
import random
import re
import sys
import tempfile
from pathlib import Path

from tests.native.builds import NATIVE, run, sanitized_build
from workbench.drafting.caches.operations import cache_from_counts

VOCABULARY = 12  # FUZZ_VOCABULARY in native/fuzz/harness.h


def write_seeds(reader, folder):
    """Sound files with every kind of record that the format has."""
    chance = random.Random(0)
    folder.mkdir()
    for index, (keys, largest) in enumerate([(0, 1), (1, 3), (4, 2**31 - 1), (12, 5000), (40, 9)]):
        counts = {}
        for _ in range(keys):
            order = chance.choice([1, 2, 2, 3, 4]) if reader == "llama" else 2
            followers = chance.sample(range(VOCABULARY), chance.choice([1, 1, 2, 7]))
            key = tuple(chance.choices(range(VOCABULARY), k=order))
            counts[key] = {token: chance.randint(1, largest) for token in followers}
        cache_from_counts(counts, folder / str(index), format=reader)


def prepare(build, reader, folder):
    write_seeds(reader, folder / "corpus")
    sources = [NATIVE / f"fuzz/fuzz_{reader}.c", NATIVE / "fuzz/heap_mapping.c"]
    return build.link(*sources, flags=["-fsanitize=fuzzer", "-Wl,--wrap=mmap,--wrap=munmap"])


def fuzz(fuzzer, folder, *options):
    """Returns how many inputs ran. One that fails is left in `folder`."""
    # libFuzzer limits its peak memory, which Linux starts from the parent's. A shell's is small.
    in_a_shell = ["sh", "-c", '"$@"; exit', "sh"]
    output = run([*in_a_shell, fuzzer, "-max_len=4096", *options, "corpus"], cwd=folder)
    return int(re.search(r"Done (\d+) runs", output)[1])


def main(reader, cpu_seconds="600"):
    def used():
        return os.times().children_user + os.times().children_system

    folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{reader}-"))
    print(f"Working in {folder}", flush=True)
    fuzzer = prepare(sanitized_build(folder, "-O1"), reader, folder)
    start, inputs = used(), 0
    while used() - start < float(cpu_seconds):
        inputs += fuzz(fuzzer, folder, "-max_total_time=30")
        print(f"{reader}: {inputs:,} inputs in {used() - start:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
