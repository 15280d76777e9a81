"""What the modules of an unread symbol say about which part it is, and what they add up to over frames."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

from dmline import geometry
from dmline.lattice.reading import Reading
from dmline.results import Code
from dmline.symbol.message import MessageError
from dmline.tracker.follow import check_likeness

CLEAR_MATCH = 0.97  # a finder this good means that the grid is right, whatever the modules in it say
_MOST_FRAMES = 15  # the weight of the past, so that a poor start is outgrown


def _is_clear(reading: Reading) -> bool:
    """The network draws a plausible finder even around a blur, so the other modules must be sure too."""
    return bool(reading.finder_match() > CLEAR_MATCH and abs(reading.evidence).mean() > 0.45)


def compare(code: Code, reading: Reading | None) -> Literal["same", "other", "unclear"]:
    """Whether an unread grid is this code. It is another only if clearly seen, since half a symbol can mislead."""
    if not reading:
        return "unclear"
    evidence = (reading.mirrored() if code.mirrored else reading).evidence
    likeness = check_likeness(evidence, code.modules) if evidence.shape == code.modules.shape else 0
    if likeness > 0.6:
        return "same"
    same_outline = geometry.overlap(reading.corners, code.corners)[0] > 0.85
    clear = _is_clear(reading) and (same_outline or reading.finder_match() > 0.999)
    return "other" if clear and likeness < 0.45 else "unclear"


def differ(pool: Reading | None, reading: Reading | None) -> bool:
    """Whether a grid that has looked the same for several frames has been swapped for another."""
    if not pool or not reading or pool.count < 3 or pool.evidence.shape != reading.evidence.shape:
        return False
    return _is_clear(pool) and _is_clear(reading) and pool.likeness(reading.evidence) < 0.48


def add_frame(pool: Reading | None, reading: Reading) -> Reading:
    """Averages a frame's modules with those of earlier frames, where noise cancels and the mark does not."""
    reading = replace(reading, count=1)
    if pool and pool.likeness(reading.evidence) >= 0.3:
        return replace(pool, count=min(pool.count, _MOST_FRAMES)).pooled_with(reading)
    if pool and pool.count > 1 and pool.finder_match() >= reading.finder_match():
        return pool
    return reading


def read_pool(pool: Reading, search: int) -> Code | None:
    with suppress(MessageError):
        return pool.to_code(search) if pool.count > 1 else None
    return None
