"""Runs the steps on one quad, cheapest first, and takes what they read to the gate."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from dmline import geometry
from dmline.arrays import Corners, Grey
from dmline.decoder_worker.grid import direct_readings, grid_readings
from dmline.decoder_worker.learned import learned_readings
from dmline.decoder_worker.libdmtx import libdmtx_readings
from dmline.decoder_worker.refiner import Refined, other_extents, refine
from dmline.effort import Effort
from dmline.lattice.reading import Outcome, Reading
from dmline.results import Code, Quad, Reason, Step, Unread
from dmline.runtime import Model
from dmline.symbol.message import MessageError

MOST_GRIDS = 100  # that one quad may bring to the gate; the false-accept budget rests on it
_PLAIN_MATCH, _SEARCH_MATCH = 0.3, 0.55  # how well the finder must match to earn each kind of repair
_HOPEFUL_MATCH = 0.8  # and to earn a quad of little promise a second look
_OBLONG = 1.4  # a quad this much longer than wide may be a symbol and its caption
_TRUSTED = 0.97  # a quad this confident is tried as it is, before the refiner


@dataclass(frozen=True)
class Decoder:
    model: Model
    steps: Sequence[Step]
    effort: Effort

    def decode(
        self,
        image: Grey,
        quad: Quad,
        is_worth: Callable[[Refined], bool] | None = None,
        colours: Sequence[Grey] = (),
    ) -> Outcome:
        """`is_worth` is shown the refined quad and may refuse it the costlier steps."""
        attempt = _Attempt(self.effort.search)
        try:
            if quad.confidence >= _TRUSTED and (code := attempt.first(self._cheap(image, quad))):
                return Outcome(code)
            quad = refine(self.model.network("refiner"), image, quad, self.effort.belief / 8)
            if quad.confidence < self.effort.belief:
                return Outcome()
            code = attempt.first(self._cheap(image, quad))
            if not code and quad.confidence >= self.effort.hard_belief and (not is_worth or is_worth(quad)):
                code = attempt.first(self._costly([image, *colours], quad, attempt)) or attempt.last_resort()
        except MessageError:
            return Outcome(unread=Unread(quad.corners, quad.confidence, "bad_message"))
        return attempt.outcome(code, quad)

    def decode_in_place(self, image: Grey, corners: Corners) -> Outcome:
        """For a symbol that is known to be there, whatever the refiner would make of it."""
        attempt, quad = _Attempt(self.effort.search), Refined(corners, 1.0, 1.0)
        try:
            code = attempt.first(chain(self._cheap(image, quad), self._costly([image], quad, attempt)))
            return attempt.outcome(code or attempt.last_resort(), quad)
        except MessageError:
            return Outcome(unread=Unread(corners, 1.0, "bad_message"))

    def _cheap(self, image: Grey, quad: Quad) -> Iterator[Reading]:
        if "grid" in self.steps:
            yield from direct_readings(image, quad.corners)
            yield from grid_readings(image, quad.corners, False)

    def _costly(self, views: list[Grey], quad: Refined, attempt: "_Attempt") -> Iterator[Reading]:
        image, effort = views[0], self.effort
        learned, doubtful = "learned" in self.steps, quad.promise < effort.full_promise
        if learned:
            redraw = self.model.network("redraw")
            yield from learned_readings(redraw, views, quad.corners, effort.looks, _HOPEFUL_MATCH * doubtful)
            if any(map(_is_plain, attempt.pools)):
                return
            if not doubtful and attempt.pools and (best := attempt.best()) and best.finder_match() > 0.8:
                yield from self._cheap(image, Quad(best.corners[::-1].copy(), 1))  # through the network's corners
            short, long = sorted(geometry.extent(quad.corners))
            if quad.confidence > effort.other_belief and long > 48 and (not doubtful or long > _OBLONG * short):
                for other in other_extents(self.model.network("refiner"), image, quad, effort.extents):
                    attempt.others.append(other)
                    yield from self._cheap(image, other)
                    if other.promise >= effort.full_promise:
                        looks = 1 + effort.looks // 3
                        yield from learned_readings(redraw, views, other.corners, looks, effort.last_match)
            if doubtful:
                return
        # After the network, the other steps are worth their time only where pixels alone showed a finder.
        if not learned or attempt.plain_match > effort.last_match:
            if "grid" in self.steps:
                yield from grid_readings(image, quad.corners, True)
            if "libdmtx" in self.steps:
                yield from libdmtx_readings(image, quad.corners)


def _is_plain(pool: Reading) -> bool:
    """Whether several looks saw a symbol clearly, so that it is past repair and not just hard to see."""
    return pool.count > 1 and pool.finder_match() > 0.97 and abs(pool.evidence).mean() > 0.9


@dataclass
class _Attempt:
    """The readings of one quad. The network's readings are pooled, and the sureness of their bits is used."""

    search: int
    grids: int = 0
    plain_match: float = 0.0
    pools: list[Reading] = field(default_factory=list)
    others: list[Refined] = field(default_factory=list)  # extents that were tried beside the quad
    plain: Reading | None = None  # the best that came straight from the pixels

    def first(self, readings: Iterable[Reading]) -> Code | None:
        return next(filter(None, map(self._offer, readings)), None)

    def last_resort(self) -> Code | None:
        return self._gate(self.plain, self.search) if self.plain and self.search else None

    def outcome(self, code: Code | None, quad: Refined) -> Outcome:
        if code:
            return Outcome(code)
        best = self.best()
        if self.others and self.others[0].promise > quad.promise + 0.1:
            quad = self.others[0]
        reason: Reason = "past_repair" if best else "no_finder"
        return Outcome(unread=Unread(quad.corners, quad.confidence, reason), reading=best)

    def best(self) -> Reading | None:
        return max(self.pools, key=lambda pool: pool.finder_match() + 0.03 * pool.count, default=self.plain)

    def _gate(self, reading: Reading, search: int) -> Code | None:
        self.grids += 1
        return reading.to_code(search) if self.grids <= MOST_GRIDS else None

    def _offer(self, reading: Reading) -> Code | None:
        match = reading.finder_match()
        if reading.step != "learned":
            self.plain_match = max(self.plain_match, match)
        if match < _PLAIN_MATCH:
            return None
        if (code := self._gate(reading, 0)) or match < _SEARCH_MATCH:
            return code
        if reading.step != "learned":
            if match == self.plain_match:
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
