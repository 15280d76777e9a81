"""Labelled scenes for the detector."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from dmline import geometry
from dmline.arrays import Corners, Grey
from dmline.simulator.camera import photograph
from dmline.simulator.plates import pose
from dmline.simulator.textures import log_uniform
from dmline.training.subjects import background, look_alike, mark_on, pick_size, pick_style, random_modules

SCENE_PX = 192
SMALLEST_PX, LARGEST_PX = 11, 120


@dataclass(frozen=True)
class Scene:
    image: Grey
    quads: list[Corners]  # clockwise on the screen


def make_scene(rng: Generator) -> Scene:
    """The detector sees reduced frames, so many symbols here have modules too small to resolve."""
    shape = SCENE_PX, SCENE_PX
    objects = int(rng.choice([0, 2, 8, 30, 90], p=[0.25, 0.2, 0.25, 0.2, 0.1]))
    picture = background(rng, shape, log_uniform(rng, 1, 5), objects)
    wear = rng.random()
    taken: list[Corners] = []
    quads = []
    contrast = 0.6
    for side in sorted((log_uniform(rng, SMALLEST_PX, LARGEST_PX) for _ in range(rng.integers(2, 8))), reverse=True):
        real = rng.random() < 0.7
        size = pick_size(rng, side * (1.3 if rng.random() < 0.9 else 3))
        modules = random_modules(rng, size) if real else look_alike(rng)
        for _ in range(6):
            corners = pose(rng, modules.shape, side, rng.uniform(0, SCENE_PX, 2), rng.uniform(0, 1.6))
            inside = corners.min() > -0.03 * side and corners.max() < SCENE_PX + 0.03 * side
            reach = (corners - corners.mean(0)) * 1.45 + corners.mean(0)
            if (inside or not real) and not any(geometry.overlap(reach, other)[1] for other in taken):
                style = pick_style(rng, size, printed=0.5 if side > 20 else 0.85)
                contrast = min(contrast, mark_on(rng, picture, modules, style, corners, wear)[2])
                taken.append(corners)
                quads += [corners] if real else []
                break
    if quads and rng.random() < 0.06:  # a tight crop, which the detector pads with a flat level
        left, top, right, bottom = geometry.bounds(quads[0], rng.choice([0, 1, 3, 8]), shape)
        crop = picture[top:bottom, left:right]
        if len(quads) == 1 or not any(geometry.overlap(q, geometry.rectangle(left, top, right, bottom))[1] for q in quads[1:]):
            pads = top, SCENE_PX - bottom, left, SCENE_PX - right
            picture, quads = cv2.copyMakeBorder(crop, *pads, cv2.BORDER_CONSTANT, value=rng.random()), quads[:1]
    image = photograph(rng, picture, 1.6, contrast, wear)
    return Scene(image, [q if geometry.area(q) > 0 else q[::-1] for q in quads])
