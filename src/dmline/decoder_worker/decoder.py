"""Runs the steps on one quad, cheapest first, and takes what they read to the gate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from dmline import geometry
from dmline.arrays import Grey
from dmline.decoder_worker.grid import grid_readings
from dmline.decoder_worker.learned import learned_readings
from dmline.decoder_worker.libdmtx import libdmtx_readings
from dmline.decoder_worker.refiner import refine
from dmline.effort import Effort
from dmline.lattice.reading import Outcome, Reading
from dmline.results import Code, Quad, Reason, Step, Unread
from dmline.runtime import Model
from dmline.symbol.message import MessageError

MOST_GRIDS = 100  # that one quad may bring to the gate; the false-accept budget rests on it
_PLAIN_MATCH, _SEARCH_MATCH = 0.45, 0.6  # how well the finder must match to earn each kind of repair
_TRUSTED = 0.75  # a quad this confident is tried as it is, before the refiner


@dataclass(frozen=True)
class Decoder:
    model: Model
    steps: Sequence[Step]
    effort: Effort

    def decode(
        self,
        image: Grey,
        quad: Quad,
        is_worth: Callable[[Quad], bool] | None = None,
        colours: Sequence[Grey] = (),
    ) -> Outcome:
        """`is_worth` is shown the refined quad and may refuse it the costlier steps."""
        attempt = _Attempt(self.effort.search)
        try:
            if quad.confidence >= _TRUSTED and (code := attempt.first(self._cheap(image, quad))):
                return Outcome(code)
            quad = refine(self.model.network("refiner"), image, quad)
            if quad.confidence < self.effort.belief:
                return Outcome()
            code = attempt.first(self._cheap(image, quad))
            if not code and quad.confidence >= self.effort.hard_belief and (not is_worth or is_worth(quad)):
                code = attempt.first(self._costly([image, *colours], quad)) or attempt.last_resort()
        except MessageError:
            return Outcome(unread=Unread(quad.corners, quad.confidence, "bad_message"))
        if code:
            return Outcome(code)
        best = attempt.best()
        reason: Reason = "past_repair" if best else "no_finder"
        return Outcome(unread=Unread(quad.corners, quad.confidence, reason), reading=best)

    def _cheap(self, image: Grey, quad: Quad) -> Iterable[Reading]:
        return grid_readings(image, quad.corners, False) if "grid" in self.steps else ()

    def _costly(self, views: list[Grey], quad: Quad) -> Iterator[Reading]:
        if "libdmtx" in self.steps:
            yield from libdmtx_readings(views[0], quad.corners)
        if "learned" in self.steps:
            yield from learned_readings(self.model.network("redraw"), views, quad.corners, self.effort.looks)
        if "grid" in self.steps and geometry.side(quad.corners) > 30:
            yield from grid_readings(views[0], quad.corners, True)


@dataclass
class _Attempt:
    """The readings of one quad. The network's readings are pooled, and the sureness of their bits is used."""

    search: int
    grids: int = 0
    pools: list[Reading] = field(default_factory=list)
    plain: Reading | None = None  # the best that came straight from the pixels

    def first(self, readings: Iterable[Reading]) -> Code | None:
        return next(filter(None, map(self._offer, readings)), None)

    def last_resort(self) -> Code | None:
        return self._gate(self.plain, self.search) if self.plain and self.search else None

    def best(self) -> Reading | None:
        return max(self.pools, key=lambda pool: pool.finder_match() + 0.03 * pool.count, default=self.plain)

    def _gate(self, reading: Reading, search: int) -> Code | None:
        self.grids += 1
        return reading.to_code(search) if self.grids <= MOST_GRIDS else None

    def _offer(self, reading: Reading) -> Code | None:
        match = reading.finder_match()
        if match < _PLAIN_MATCH:
            return None
        if (code := self._gate(reading, 0)) or match < _SEARCH_MATCH:
            return code
        if reading.step != "learned":
            if not self.plain or match >= self.plain.finder_match():
                self.plain = reading
            return None
        if self.search and (code := self._gate(reading, self.search)):
            return code
        for i, pool in enumerate(self.pools):
            if pool.likeness(reading.evidence) > 0.55:
                self.pools[i] = pool.pooled_with(reading)
                return self._gate(self.pools[i], self.search)
        self.pools.append(reading)
        return None
