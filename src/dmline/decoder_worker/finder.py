"""Tells a symbol's size and orientation from the finder and timing patterns along its outline."""

import numpy as np

from dmline.arrays import Array, Corners, Grey
from dmline.kernel import kernel
from dmline.lattice.mesh import ACROSS, DOWN, FIRST, SCORE, SLIDE_U, SLIDE_V, SWELL_U, SWELL_V, spaced
from dmline.lattice.sampling import UnitMap, ink, span_px, to_image, unit_map

_MAX_STRETCH = 3.2  # of a module, which is how it looks from 72 degrees to one side


@kernel
def _rim(image: Grey, m: UnitMap, bow: float, depth: float, dark: bool, levels: Array, count: int) -> float:
    """Fills in `count` ink levels along one side, at a depth, and returns their mean."""
    total = 0.0
    for i in range(count):
        t = (i + 0.5) / count
        x, y = to_image(m, t, depth + 4 * bow * t * (1 - t))
        levels[i] = ink(image, x, y, dark)
        total += levels[i]
    return total / count


@kernel
def _beat(levels: Array, count: int, modules: int, slide: float, swell: float) -> float:
    """How far even modules stand above odd ones."""
    total = 0.0
    for i in range(modules):
        level = levels[min(max(int(spaced((i + 0.5) / modules, slide, swell) * count), 0), count - 1)]
        total += -level if i & 1 else level
    return 2 * total / modules


@kernel
def guess_grids(image: Grey, quad: Corners, bows: Array, shapes: Array, dark: bool, bent: bool) -> Array:
    """One guess for each of `shapes` (modules along the quad's first side, and along its second).

    The score is in grey levels: the beat of the two timing sides, plus how much more ink the L's sides hold.
    When `bent`, each timing side may be unevenly spaced.
    """
    guesses = np.zeros((len(shapes), 8))
    levels = np.zeros(5 * 144)
    means = np.zeros(4)
    beats = np.zeros((2, 4, 3))  # for a side that starts marked or blank: beat, slide, swell
    maps = unit_map(quad, 0), unit_map(quad, 1), unit_map(quad, 2), unit_map(quad, 3)
    width_px, height_px = span_px(quad, 0), span_px(quad, 1)
    for index in range(len(shapes)):
        pitch_x, pitch_y = width_px / shapes[index, 0], height_px / shapes[index, 1]
        if not 0.9 < min(pitch_x, pitch_y) > max(pitch_x, pitch_y) / _MAX_STRETCH:
            continue
        for side in range(4):
            modules = shapes[index, side & 1]
            count = modules * (5 if bent else 1)
            depth = 0.5 / shapes[index, 1 - (side & 1)]
            means[side] = _rim(image, maps[side], bows[side], depth, dark, levels, count)
            beats[0, side, 0] = beats[1, side, 0] = -255
            steps = min(1 + modules // 7, 6) if bent else 0
            for slide in range(-steps, steps + 1):
                for swell in range(-(steps // 2), 2 * steps + 1 - steps // 2):
                    unit = 0.4 / modules
                    beat = _beat(levels, count, modules, slide * unit, swell * unit)
                    beat *= 1 - 0.03 * (abs(slide) + abs(swell))
                    for blank in range(2):
                        if beat > beats[blank, side, 0]:
                            beats[blank, side, 0] = beat
                            beats[blank, side, 1], beats[blank, side, 2] = slide * unit, swell * unit
                        beat = -beat
        for first in range(4):
            top, right = first, (first + 1) & 3
            solid = (means[(first + 2) & 3] + means[(first + 3) & 3] - means[top] - means[right]) / 2
            score = (beats[0, top, 0] + beats[1, right, 0]) / 2 + 0.5 * solid
            guess = guesses[index]
            if score > guess[SCORE]:
                guess[SCORE], guess[FIRST] = score, first
                guess[ACROSS], guess[DOWN] = shapes[index, top & 1], shapes[index, right & 1]
                guess[SLIDE_U], guess[SWELL_U] = beats[0, top, 1], beats[0, top, 2]
                guess[SLIDE_V], guess[SWELL_V] = beats[1, right, 1], beats[1, right, 2]
    return guesses
