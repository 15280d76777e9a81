"""Labelled glimpses for the refiner: small views through quads that may be far off, or hold no symbol."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from dmline import geometry
from dmline.arrays import Corners, Grey
from dmline.decoder_worker.decoder import Decoder
from dmline.decoder_worker.rectify import GLIMPSE, rectify
from dmline.effort import EFFORTS
from dmline.runtime import Model
from dmline.simulator.textures import log_uniform
from dmline.training.shots import Shot, take_shot
from dmline.training.subjects import lettering, pick_size, sound_modules


def make_shot(rng: Generator) -> Shot:
    kind = rng.random()
    real, lettered = kind < 0.62, kind > 0.93
    size = pick_size(rng, 48 if lettered else 144, (1, 18) if rng.random() < 0.93 else (2, 18))
    margin = 0.55 if rng.random() < 0.9 else rng.uniform(0, 0.15)
    largest_px = max(90, min(2.4 * (size.rows * size.cols) ** 0.5, 200))
    modules_of = lettering if lettered else sound_modules
    shot = take_shot(rng, size, real or lettered, margin, 0.15 if lettered else 0.45, largest_px, modules_of)
    if real and rng.random() < 0.1:
        shot = _partly_hidden(rng, shot)
    if rng.random() < (0.2 if real else 0.4):  # most false quads are small, and so are most symbols past reading
        shrink = max(log_uniform(rng, 0.3, 1), 13 / geometry.side(shot.corners))
        image = cv2.resize(shot.image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        shot = replace(shot, image=image, corners=shot.corners * shrink)
    return replace(shot, real=real, plate=None, legible=real and _decodes(shot))


def _partly_hidden(rng: Generator, shot: Shot) -> Shot:
    """One side is beyond the edge of the picture, or behind something."""
    depth = rng.uniform(0, 0.45)
    if rng.random() < 0.5:
        low, high = shot.corners[:, 0].min(), shot.corners[:, 0].max()
        return replace(shot, image=shot.image[:, : int(high - depth * (high - low)) + 1].copy())
    cover = geometry.rectangle(0.5 - depth, -1, 1.2, 1) + rng.normal(0, 0.1, (4, 2))
    cover = geometry.project(geometry.homography(geometry.UNIT, np.roll(shot.corners, rng.integers(4), 0)), cover)
    image = cv2.fillConvexPoly(shot.image.copy(), cover.astype(np.int32), int(rng.integers(256)), cv2.LINE_AA)
    return replace(shot, image=image)


def _decodes(shot: Shot) -> bool:
    decoder = Decoder(Model(), ("grid", "learned"), replace(EFFORTS["normal"], extents=0))
    return bool(decoder.decode_in_place(shot.image, shot.corners).code)


def glimpse(rng: Generator, shot: Shot) -> tuple[Grey, Corners]:
    """A view, and the true corners in it, clockwise, in units where the rough quad spans -0.5 to 0.5."""
    doubt = log_uniform(rng, 0.08, 1)
    noise = np.clip(rng.standard_normal((7, 2)), -2.2, 2.2) * doubt
    width, height = geometry.extent(shot.corners)
    stretch = np.exp(noise[4] * 0.12 + noise[5, 0] * 0.16 + 0.08 * doubt)
    stretch *= (width / height) ** (np.array([-0.3, 0.2]) * doubt * rng.random())  # long symbols are cut short
    angle = noise[5, 1] * (0.36 if rng.random() < 0.5 else 0.1) * min(width / height, height / width)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    box = np.array([-0.5, -0.5, 0.5, 0.5])
    if rng.random() < 0.1:  # lettering beside the symbol has passed for more of it
        box[rng.integers(2) * 2 + (height < width)] *= rng.uniform(1, 3)
    rough = (geometry.rectangle(*box) + noise[:4] * 0.05) * stretch @ turn + noise[6] * 0.09
    rough = geometry.project(geometry.homography(geometry.UNIT, shot.corners), rough)
    step = rng.choice([-1, 1])
    rough = np.roll(rough, rng.integers(4), axis=0)[::step]
    truth = geometry.project(geometry.homography(rough, geometry.UNIT), shot.corners)[::step]
    return rectify(shot.image, rough, GLIMPSE)[0], np.clip(truth, -1.2, 1.2)
