"""The tracker. For each frame call `look`, then `choose` with the quads found, then `settle` with the outcomes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

import cv2
import numpy as np

from dmline import geometry
from dmline.arrays import Array, Corners, Grey
from dmline.config.station import TrackerConfig
from dmline.lattice.grading import graded
from dmline.lattice.reading import Outcome, Reading
from dmline.results import Code, Quad, Unread
from dmline.symbol.message import MessageError
from dmline.tracker.association import Sighting, associate
from dmline.tracker.follow import check_likeness, follow
from dmline.tracker.search import Search, SearchPlan
from dmline.tracker.track import Track

_SYMBOL_BELIEF = 0.9  # the refiner's least for starting a track on something unread
_FIRST_ATTEMPTS = 6  # after these, an unread track gets the costly steps only on its sharper frames
_MEMORY_S = 120  # the longest that a missing part is carried along with its neighbours
_MEMORY_VIEWS = 2  # and the furthest beyond the view


@dataclass(frozen=True, eq=False)
class Attempt:
    quad: Quad
    hard: bool


@dataclass(frozen=True, eq=False)
class Report:
    """The answer for one part. It is `unfinished` when the system, and not the mark, is why there is no read."""

    kind: Literal["read", "no_read", "unfinished"]
    track: Track


class Tracker:
    def __init__(self, config: TrackerConfig, search: int) -> None:
        self._config = config
        self._search = search
        self._numbers = count(1)
        self._plan: SearchPlan | None = None
        self._image = self._original = np.zeros((0, 0), np.uint8)
        self._time_s = self._interval_s = 0.0
        self._sweeping = False
        self._reports: list[Report] = []
        self.tracks: list[Track] = []
        self.followed = 0  # tracks found in this frame with no decoding

    def look(self, image: Grey, time_s: float, insist: bool, original: Grey) -> list[Search]:
        """Follows the read tracks into an image, and returns what is left to search.

        `insist` forces a sweep. `original` is the frame that the image was cut from, kept for no-reads.
        """
        self._original = original
        if not self._plan or image.shape != self._image.shape:
            self._reports = self.finish()
            self._plan = SearchPlan(image.shape, self._config.sweep_s)
        self._image, self._interval_s, self._time_s = image, max(time_s - self._time_s, 1e-4), time_s
        self._plan.advance(image)
        self.followed = 0
        for track in self.tracks:
            was_seen, track.seen, track.guided, track.step = track.seen, False, False, np.zeros(2)
            if self._plan.changed and (was_seen or self._in_view(track.corners, -track.side)):
                track.move(track.velocity * self._interval_s)
            if track.code and self._config.skip and self._in_view(track.corners, -0.25 * track.side):
                self._follow(track, track.code)
        self._carry()

        seen = [track for track in self.tracks if track.seen]
        speed = max((float(np.hypot(*track.velocity)) for track in seen), default=0)
        self._sweeping = insist or not self._config.skip or self._plan.sweep_due(time_s, speed)
        if self._sweeping:
            return self._plan.sweep(time_s)
        moving = [track.step for track in seen if track.velocity_known]
        lost = [
            geometry.bounds(track.corners, track.side + float(np.hypot(*track.step)), image.shape)
            for track in self.tracks
            if not track.seen
            and time_s - track.seen_s < 1.5 * self._interval_s
            and self._in_view(track.corners)
        ]
        shift = np.median(moving, axis=0) if moving else None
        return self._plan.local(
            time_s, shift, [track.corners for track in seen], lost if self._plan.changed else []
        )

    def choose(self, quads: Sequence[Quad]) -> list[Attempt]:
        """What to decode, most confident first: new quads, and the places of tracks that could not be followed."""
        assert self._plan
        taken = geometry.Places(track.corners for track in self.tracks if track.seen)
        chosen = geometry.Places()
        missing = [track for track in self.tracks if not track.seen and self._in_view(track.corners)]
        due = [t for t in missing if self._plan.changed or self._sweeping or t.attempts < _FIRST_ATTEMPTS]
        for track in missing:
            if track not in due and self._time_s - track.seen_s < 1.5 * self._interval_s:
                track.sight(
                    track.corners, self._time_s, self._interval_s
                )  # nothing moved, so it is still there
        expected = [
            Quad(t.corners if geometry.area(t.corners) > 0 else t.corners[::-1].copy(), 0.5)
            for t in due
            if self._time_s - t.seen_s < 1.5 * self._interval_s
        ]
        attempts = []
        for quad in [*sorted(quads, key=lambda quad: -quad.confidence), *expected]:
            if not taken.covers(quad.corners) and not chosen.alike(quad.corners):
                chosen.add(quad.corners)
                attempts.append(Attempt(quad, self._deserves_effort(quad, due)))
        return attempts

    def settle(self, outcomes: Sequence[Outcome]) -> list[Report]:
        """Assigns the outcomes to tracks, and returns the parts that now have their answer."""
        sightings, readings = self._sightings(outcomes)
        missing = [track for track in self.tracks if not track.seen]
        pairs = associate(missing, sightings, [self._in_view(track.corners) for track in missing])
        known = [
            track for track in self.tracks if track.velocity_known and (track.seen or track in pairs.values())
        ]
        newcomers = []
        for index, (sighting, reading) in enumerate(zip(sightings, readings, strict=True)):
            track = pairs.get(index)
            if track and track.code and isinstance(sighting, Unread):
                verdict = _compare(track.code, reading)
                if verdict == "same" and reading:
                    self._sight(track, (reading.mirrored() if track.code.mirrored else reading).corners)
                if verdict != "other":
                    continue
                track = None
            if track:
                self._update(track, sighting, reading)
            elif isinstance(sighting, Code) or sighting.confidence >= _SYMBOL_BELIEF:
                newcomers.append((sighting, reading))
        self._carry()
        for sighting, reading in newcomers:
            track = Track(next(self._numbers), sighting.corners, self._time_s, self._time_s)
            if known:
                beside = min(known, key=lambda other: float(np.hypot(*(other.centre - track.centre))))
                track.velocity, track.velocity_known = beside.velocity, True
            self.tracks.append(track)
            self._update(track, sighting, reading)
        self._age()
        reports, self._reports = self._reports, []
        return reports

    def lose(self, frames: int) -> None:
        """Notes frames that were dropped, or whose work failed, so that no part is blamed for them."""
        if self._plan:
            self._plan.sweep_next()
        for track in self.tracks:
            track.frames_lost += frames

    def abandon_unread(self) -> list[Report]:
        for track in self.tracks:
            self._give_up(track)
        reports, self._reports = self._reports, []
        return reports

    def finish(self) -> list[Report]:
        reports, self.tracks = self.abandon_unread(), []
        self.lose(0)
        return reports

    def in_sight(self) -> list[tuple[int, Sighting]]:
        """The parts seen in this frame, by track number, at their present corners."""
        found = ((t, t.code or (t.unread if t.sightings else None)) for t in self.tracks if t.seen)
        return [(track.number, replace(what, corners=track.corners)) for track, what in found if what]

    def _in_view(self, corners: Corners, margin: float = 0) -> bool:
        xs, ys = corners.T.tolist()
        height, width = self._image.shape
        return min(min(xs), min(ys), width - max(xs), height - max(ys)) >= margin

    def _follow(self, track: Track, code: Code) -> None:
        corners = follow(self._image, code, track.corners)
        if corners is not None:
            self._sight(track, corners)
            self.followed += 1

    def _sight(self, track: Track, corners: Corners) -> None:
        track.sight(corners, self._time_s, self._interval_s)

    def _carry(self) -> None:
        """Moves each missing track as the nearest seen track moved, unless one of them is fixed in the view."""
        guides = [t for t in self.tracks if t.seen and t.velocity_known and t.first_s < self._time_s]
        if not guides:
            return
        centres = np.array([guide.centre for guide in guides])
        for track in self.tracks:
            if track.seen or track.guided:
                continue
            distances = np.linalg.norm(centres - track.centre, axis=1)
            mates = [
                i
                for i, guide in enumerate(guides)
                if guide.has_moved == track.has_moved or not track.velocity_known
            ]
            if mates:
                guide = guides[min(mates, key=lambda i: distances[i])]
                track.move(guide.velocity * self._interval_s - track.step)
                track.velocity, track.guided = guide.velocity, True
                if track.code and self._config.skip and self._in_view(track.corners):
                    self._follow(track, track.code)

    def _deserves_effort(self, quad: Quad, due: list[Track]) -> bool:
        if not self._in_view(quad.corners, -0.1 * geometry.side(quad.corners)):
            return False
        track = next(
            (t for t in due if not t.code and geometry.overlap(quad.corners, t.corners)[0] > 0.4), None
        )
        if not track:
            return True
        left, top, right, bottom = geometry.bounds(quad.corners, 0, self._image.shape)
        sharpness = float(
            cv2.meanStdDev(cv2.Laplacian(self._image[top:bottom, left:right], cv2.CV_16S))[1][0, 0]
        )
        sharper, track.best_sharpness = (
            sharpness > 0.97 * track.best_sharpness,
            max(sharpness, track.best_sharpness * 0.99),
        )
        return (
            track.attempts < _FIRST_ATTEMPTS
            or self._sweeping
            or (sharper and track.attempts < 10 * _FIRST_ATTEMPTS)
        )

    def _sightings(self, outcomes: Sequence[Outcome]) -> tuple[list[Sighting], list[Reading | None]]:
        """One for each symbol. Something unread at the edge of the view is only a part of a symbol."""
        taken = geometry.Places(track.corners for track in self.tracks if track.seen)
        sightings: list[Sighting] = []
        readings = []
        for outcome in sorted(
            outcomes, key=lambda o: (not o.code, not o.reading, -o.unread.confidence if o.unread else 0)
        ):
            found = outcome.code or outcome.unread
            if not found or taken.covers(found.corners) or taken.alike(found.corners):
                continue
            if outcome.code or self._in_view(found.corners, 0.06 * geometry.side(found.corners)):
                taken.add(found.corners)
                sightings.append(found)
                readings.append(outcome.reading)
        return sightings, readings

    def _update(self, track: Track, sighting: Sighting, reading: Reading | None) -> None:
        assert self._plan
        code = sighting if isinstance(sighting, Code) else None
        if isinstance(sighting, Unread):
            track.unread, track.attempts = sighting, track.attempts + 1
            match = reading.finder_match() if reading else 0
            if sighting.confidence >= _SYMBOL_BELIEF:
                track.sightings += 2 if match > 0.93 else match > 0.75 or sighting.confidence > 0.99
            if match + sighting.confidence > track.best_score:
                track.best, track.best_score = (self._original, sighting), match + sighting.confidence
            code = self._pool(track, reading) if reading and self._config.pool else None
        self._sight(track, (code or sighting).corners)
        if code and not track.code:
            track.code, track.reported, track.attempts = graded(code, self._image), True, _FIRST_ATTEMPTS
            track.evidence = track.best = None
            self._plan.learn(track.side)
            self._reports.append(Report("read", track))

    def _pool(self, track: Track, reading: Reading) -> Code | None:
        """Adds this frame's modules to those of earlier frames, where noise cancels and the mark does not."""
        pool = track.evidence
        if not pool or pool.likeness(reading.evidence) < 0.3:
            if not pool or pool.count == 1 or reading.finder_match() > pool.finder_match():
                track.evidence = replace(reading, count=1)
            return None
        track.evidence = replace(pool, count=min(pool.count, 15)).pooled_with(replace(reading, count=1))
        with suppress(MessageError):
            return track.evidence.to_code(self._search)
        return None

    def _age(self) -> None:
        read_here = geometry.Places(track.corners for track in self.tracks if track.seen and track.code)
        kept = []
        for track in self.tracks:
            if not track.seen:
                track.carried_px += float(np.hypot(*track.step))
                if not (track.guided and track.moving_when_seen):
                    track.blind_s += self._interval_s
                if not track.code and read_here.covers(track.corners):
                    continue  # it was a poor view of a part that is read
                missing_s = self._time_s - track.seen_s
                far = not self._in_view(track.corners, -_MEMORY_VIEWS * max(self._image.shape))
                gone = track.blind_s > self._config.forget_s or missing_s > _MEMORY_S or far
                if gone or (
                    missing_s > self._config.forget_s and not self._in_view(track.corners, -track.side)
                ):
                    self._give_up(track)
                if gone:
                    continue
            kept.append(track)
        self.tracks = kept

    def _give_up(self, track: Track) -> None:
        if not track.reported and track.sightings >= (1 if track.frames_lost else 2):
            track.reported = True
            self._reports.append(
                Report("unfinished" if track.frames_lost > track.attempts else "no_read", track)
            )


def _compare(code: Code, reading: Reading | None) -> Literal["same", "other", "unclear"]:
    """Whether an unread symbol, found where a read one went missing, is that one."""
    if not reading:
        return "unclear"
    evidence: Array = (reading.mirrored() if code.mirrored else reading).evidence
    likeness = check_likeness(evidence, code.modules) if evidence.shape == code.modules.shape else 0
    return (
        "same"
        if likeness > 0.6
        else "other"
        if likeness < 0.25 and reading.finder_match() > 0.93
        else "unclear"
    )
