"""Runs the steps on one quad, cheapest first, and takes what they read to the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from dmline import geometry
from dmline.arrays import Grey
from dmline.decoder_worker.grid import grid_readings
from dmline.decoder_worker.learned import learned_readings
from dmline.decoder_worker.libdmtx import libdmtx_readings
from dmline.decoder_worker.reading import Reading
from dmline.effort import Effort
from dmline.results import Code, Quad, Reason, Step, Unread
from dmline.runtime import Network
from dmline.symbol import gate
from dmline.symbol.message import MessageError
from dmline.symbol.placement import draw

_PLAIN_MATCH, _SEARCH_MATCH = 0.45, 0.6  # how well the finder must match to earn each kind of repair
MOST_GRIDS = 200  # that one quad may bring to the gate; the false-accept budget rests on it


@dataclass(frozen=True)
class Decoder:
    network: Network
    steps: Sequence[Step]
    effort: Effort

    def decode(self, image: Grey, quad: Quad, hard: bool = True, colours: Sequence[Grey] = ()) -> Code | Unread:
        """With `hard` false only the cheapest step runs."""
        attempt = _Attempt(self.effort.search)
        try:
            for step, reading in self._readings([image, *colours], quad, hard, attempt):
                if code := attempt.offer(step, reading):
                    return code
        except MessageError:
            return Unread(quad.corners, quad.confidence, "bad_message")
        reason: Reason = "past_repair" if attempt.match >= _SEARCH_MATCH else "no_finder"
        return Unread(quad.corners, quad.confidence, reason)

    def _readings(self, views: list[Grey], quad: Quad, hard: bool, attempt: "_Attempt") -> Iterator[tuple[Step, Reading]]:
        image, corners = views[0], quad.corners
        hard = hard and quad.confidence >= self.effort.hard_confidence
        if "grid" in self.steps:
            yield from (("grid", reading) for reading in grid_readings(image, corners, False))
        elif not hard:
            return
        if not hard:
            return
        if "learned" in self.steps:
            for reading in learned_readings(self.network, views, corners, self.effort.looks):
                yield "learned", reading
        if "grid" in self.steps:
            yield from (("grid", reading) for reading in grid_readings(image, corners, True))
        if "libdmtx" in self.steps:
            yield from (("libdmtx", reading) for reading in libdmtx_readings(image, corners))


@dataclass
class _Attempt:
    search: int
    match: float = 0.0
    grids: int = 0
    pools: list[tuple[Reading, int]] = field(default_factory=list)

    def offer(self, step: Step, reading: Reading) -> Code | None:
        match = reading.finder_match
        self.match = max(self.match, match)
        if match < _PLAIN_MATCH or self.grids >= MOST_GRIDS:
            return None
        search = self.search if match >= _SEARCH_MATCH and step == "learned" else 0
        self.grids += 1
        if code := to_code(reading, step, 0) or (search and to_code(reading, step, search)):
            return code
        if search:
            for i, (pool, count) in enumerate(self.pools):
                if same_grid(pool, reading):
                    pool = Reading(pool.evidence + (reading.evidence - pool.evidence) / (count + 1), reading.corners, reading.dark)
                    self.pools[i] = pool, count + 1
                    self.grids += 1
                    return to_code(pool, step, search)
            self.pools.append((reading, 1))
        return None


def same_grid(a: Reading, b: Reading) -> bool:
    if a.evidence.shape != b.evidence.shape:
        return False
    return bool((a.evidence * b.evidence).sum() > 0.55 * np.linalg.norm(a.evidence) * np.linalg.norm(b.evidence))


def to_code(reading: Reading, step: Step, search: int) -> Code | None:
    rows, cols = reading.evidence.shape
    size = reading.size
    for mirrored in (False, True) if rows == cols else (rows > cols,):
        upright = reading.mirrored() if mirrored else reading
        if decoded := gate.decode(size, upright.evidence, search):
            message = decoded.message
            return Code(
                data=message.data,
                text=message.text,
                corners=upright.corners,
                identifier=f"]d{1 + message.fnc1_position + 6 * size.dmre}",
                size=str(size),
                polarity="dark" if reading.dark else "light",
                mirrored=geometry.area(upright.corners) > 0,
                errors=decoded.errors,
                step=step,
                structured_append=message.structured_append,
                reader_programming=message.reader_programming,
                modules=draw(size, decoded.words),
            )
    return None
