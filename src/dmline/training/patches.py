"""Labelled patches for the network that redraws a symbol as clean modules."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from dmline import geometry
from dmline.arrays import Array, Grey
from dmline.decoder_worker.rectify import Layout, rectify
from dmline.simulator.camera import photograph, to_grey
from dmline.simulator.plates import MODULES, pose
from dmline.simulator.textures import log_uniform
from dmline.training.subjects import background, look_alike, mark_on, pick_size, pick_style, random_modules


@dataclass(frozen=True)
class Patch:
    image: Grey
    truth: Array  # 2 × height × width, 0 to 255: the marked modules, and the area of the whole symbol


def make_patch(rng: Generator, layout: Layout) -> Patch:
    """A symbol rectified through corners as rough as the detector's. One in twenty is a look-alike."""
    wide = layout.width > layout.height
    size = pick_size(rng, 64 if wide else 48, (1.5, 8) if wide else (1, 2.3))
    if wide and rng.random() < 0.1:  # a square symbol seen from far to one side
        size = pick_size(rng, 22, (1, 1))
    real = rng.random() < 0.95
    modules = random_modules(rng, size) if real else look_alike(rng)
    style = pick_style(rng, size, printed=0.3)
    module_px = log_uniform(rng, 1.35, 5) if style == "print" else log_uniform(rng, 2, 7)
    side = min(module_px * modules.size**0.5, 140)
    module_px = side / modules.size**0.5
    wear = rng.random() ** 0.6 * min(1, module_px / 2.4)

    corners = pose(rng, modules.shape, side, np.zeros(2), rng.uniform(0, 1.3))
    corners += 0.25 * side - corners.min(0)
    width, height = (corners.max(0) + 0.25 * side).astype(int).tolist()
    picture = background(rng, (height, width), module_px, int(rng.choice([0, 1, 6], p=[0.75, 0.15, 0.1])))
    plate, to_picture, contrast = mark_on(rng, picture, modules, style, corners, wear)
    image = photograph(rng, picture, module_px, contrast, wear)

    error = rng.normal(0, log_uniform(rng, 0.006, 0.065), (4, 2)) + rng.normal(0, 0.012, 2)
    rough = geometry.rectangle(0, 0, 1, 1)
    rough = (rough - 0.5) * np.exp(rng.normal(0, 0.03, 2)) + 0.5 + np.clip(error, -0.14, 0.14)
    rough = geometry.project(geometry.homography(geometry.rectangle(0, 0, 1, 1), corners), rough)
    patch, to_patch = rectify(image, rough, layout)
    truth = geometry.warp(plate.layers, to_patch @ to_picture, patch.shape, cv2.BORDER_CONSTANT)
    return Patch(patch, to_grey(truth[..., MODULES:].transpose(2, 0, 1) * real))
