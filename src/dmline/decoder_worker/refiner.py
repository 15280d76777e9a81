"""A second look at a quad, at full resolution: is it a symbol, and where exactly?"""

import math

import numpy as np

from dmline import geometry
from dmline.arrays import Grey
from dmline.decoder_worker.rectify import GLIMPSE, rectify
from dmline.results import Quad
from dmline.runtime import Network

_SETTLED = 0.07  # a correction below this share of a side leaves little for another pass
_HOPELESS = 0.02


def refine(network: Network, image: Grey, quad: Quad, passes: int = 3) -> Quad:
    corners, belief = quad.corners, 0.0
    for _ in range(passes):
        output = network([rectify(image, corners, GLIMPSE)[0]])[0].ravel()
        belief = 0.5 + 0.5 * math.tanh(output[0] / 2)
        if belief < _HOPELESS:
            break
        unit = output[1:].reshape(4, 2)
        moved = geometry.project(geometry.homography(geometry.UNIT, corners), unit)
        if not geometry.is_convex(moved) or geometry.side(moved) > 3 * geometry.side(corners):
            break
        corners = moved
        if np.abs(unit - geometry.UNIT).max() < _SETTLED:
            break
    return Quad(corners, belief)
