"""Labelled glimpses for the refiner: small views through quads that may be far off, or hold no symbol."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from dmline import geometry
from dmline.arrays import Corners, Grey
from dmline.decoder_worker.rectify import GLIMPSE, rectify
from dmline.simulator.textures import log_uniform
from dmline.training.shots import Shot, take_shot
from dmline.training.subjects import pick_size


def make_shot(rng: Generator) -> Shot:
    real = rng.random() < 0.65
    size = pick_size(rng, 144, (1, 18) if rng.random() < 0.93 else (2, 18))
    shot = take_shot(
        rng, size, real, 0.55 if rng.random() < 0.9 else rng.uniform(0, 0.15), 0.45, max(80, size.rows * 1.2)
    )
    if not real and rng.random() < 0.4:  # most false quads are small, so their glimpses are blurred
        shrink = log_uniform(rng, 0.3, 1)
        image = cv2.resize(shot.image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        shot = replace(shot, image=image, corners=shot.corners * shrink)
    return replace(shot, plate=None)


def glimpse(rng: Generator, shot: Shot) -> tuple[Grey, Corners]:
    """A view, and the true corners in it, clockwise, in units where the rough quad spans -0.5 to 0.5."""
    doubt = log_uniform(rng, 0.08, 1)
    noise = np.clip(rng.standard_normal((7, 2)), -2.2, 2.2) * doubt
    width, height = geometry.extent(shot.corners)
    stretch = np.exp(noise[4] * 0.12 + noise[5, 0] * 0.16 + 0.08 * doubt)
    stretch *= (width / height) ** (np.array([-0.3, 0.2]) * doubt * rng.random())  # long symbols are cut short
    angle = noise[5, 1] * (0.36 if rng.random() < 0.5 else 0.1) * min(width / height, height / width)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    rough = (geometry.UNIT + noise[:4] * 0.05) * stretch @ turn + noise[6] * 0.09
    rough = geometry.project(geometry.homography(geometry.UNIT, shot.corners), rough)
    step = rng.choice([-1, 1])
    rough = np.roll(rough, rng.integers(4), axis=0)[::step]
    truth = geometry.project(geometry.homography(rough, geometry.UNIT), shot.corners)[::step]
    return rectify(shot.image, rough, GLIMPSE)[0], np.clip(truth, -1.2, 1.2)
