"""What a decoder step hands to the gate."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dmline import geometry
from dmline.arrays import Array, Corners
from dmline.symbol.sizes import BY_SHAPE, Size, fixed_pattern


def mirror(modules: Array) -> Array:
    """Reflects about the diagonal through the corner of the L, which leaves the fixed pattern in place."""
    return np.ascontiguousarray(modules[::-1, ::-1].T)


@cache
def _pattern(shape: tuple[int, ...]) -> Array:
    pattern = fixed_pattern(BY_SHAPE[min(shape), max(shape)]).astype(np.float32)
    return (mirror(pattern) if shape[0] > shape[1] else pattern).ravel() / np.abs(pattern).sum()


@dataclass(frozen=True, eq=False)
class Reading:
    """A grid as the camera saw it, with the L at the bottom left. It may be a mirror image."""

    evidence: Array  # rows × columns, float32, positive where marked, at most about 1.2 either way
    corners: Corners  # bottom left, bottom right, top right, top left
    dark: bool

    @property
    def size(self) -> Size:
        return BY_SHAPE[min(self.evidence.shape), max(self.evidence.shape)]

    @cached_property
    def finder_match(self) -> float:
        """1 when every finder and timing module is as it should be; 0 for noise."""
        return float(np.sign(self.evidence).ravel() @ _pattern(self.evidence.shape))

    def mirrored(self) -> "Reading":
        return Reading(mirror(self.evidence), self.corners[[0, 3, 2, 1]], self.dark)

    def as_seen(self) -> "Reading":
        """Undoes any reflection of the patch that it was read from."""
        return self.mirrored() if geometry.area(self.corners) > 0 else self
