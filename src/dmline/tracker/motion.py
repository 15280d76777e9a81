"""Moves the tracks that were not seen, by what those that were seen did."""

from collections.abc import Sequence

import numpy as np

from dmline.tracker.track import Track


def guides_among(tracks: Sequence[Track]) -> list[Track]:
    """The tracks whose movement was just measured. Unread ones, whose quads waver, serve for want of others."""
    measured = [track for track in tracks if track.seen and track.measured]
    return [track for track in measured if track.code] or measured


def nearest_guide(track: Track, guides: Sequence[Track]) -> Track | None:
    """A code that is fixed in the view is no guide for a part that moves, nor the other way round."""
    mates = [guide for guide in guides if guide.has_moved == track.has_moved or not track.velocity_known]
    centre = track.centre
    return min(mates, key=lambda guide: float(np.hypot(*(guide.centre - centre))), default=None)


def carry(tracks: Sequence[Track], interval_s: float) -> list[Track]:
    """Moves each missing track as its guide moved, and returns those that were moved."""
    guides = guides_among(tracks)
    carried = []
    for track in tracks:
        if guides and not track.guided and track not in guides and (guide := nearest_guide(track, guides)):
            track.velocity, track.velocity_known = guide.velocity, True
            track.has_moved |= guide.has_moved
            if not track.seen:
                track.move(guide.velocity * interval_s - track.step)
                track.guided = True
                carried.append(track)
    return carried
