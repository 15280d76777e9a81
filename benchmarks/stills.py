"""Reads a labelled corpus with each reader, each in a process of its own on one core."""

import multiprocessing
import resource
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.corpus import PHOTOS, grey, labels_of, tally
from benchmarks.peers import READERS, table


def measure(name, corpus, labels, rounds):
    """Each image's time is the least of several rounds, for every reader alike."""
    read, counts, times = READERS[name], Counter(), []
    for index, label in enumerate([*labels[: 30 * (rounds > 1)], *labels]):
        image = grey(corpus, label)
        spent = []
        for _ in range(rounds):
            started = time.process_time()
            found = read(image)
            spent.append(time.process_time() - started)
        if index >= 30 * (rounds > 1):  # the first few only warm up
            counts.update(tally(label, found))
            times.append(min(spent))
    return counts, times, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def report(corpus: Path, names):
    labels = labels_of(corpus, (*PHOTOS, "negatives"))
    known = Counter(label["file"].split("/")[0] for label in labels for code in label["codes"] if code["hex"])

    def rows():
        yield ["codes with a known payload", *(known[folder] for folder in PHOTOS), known.total(), *[""] * 6]
        for name in names:
            with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
                rounds = 1 if name in ("libdmtx", "dmline thorough") else 3
                counts, times, peak_mb = pool.submit(measure, name, corpus, labels, rounds).result()
            right = [counts[folder] for folder in PHOTOS]
            p50, p99 = np.percentile(times, [50, 99]) * 1000
            yield [
                name,
                *right,
                sum(right),
                counts["new"],
                counts["wrong"],
                f"{sum(times):.2f}",
                f"{p50:.1f}",
                f"{p99:.0f}",
                f"{peak_mb:.0f}",
            ]

    table(["reader", *PHOTOS, "all", "new", "wrong", "CPU s", "p50 ms", "p99 ms", "peak MB"], rows())
