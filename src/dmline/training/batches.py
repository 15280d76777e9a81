"""Batches that depend on nothing but the seed and the step, so that a resumed run sees what it would have."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from dmline.arrays import Array, Grey
from dmline.decoder_worker.rectify import SQUARE, WIDE
from dmline.detector_worker.peaks import STRIDE
from dmline.training.glimpses import glimpse, make_shot
from dmline.training.patches import make_patch
from dmline.training.scenes import SCENE_PX, make_scene

Sample = TypeVar("Sample")
Batch = tuple[Tensor, ...]

_WINDOW = 6000


class Pool(Generic[Sample]):
    """A window that slides along an endless numbered series of samples.

    Drawing a picture costs more than learning from it, so each is used several times, turned and toned anew.
    """

    def __init__(self, make: Callable[[Generator], Sample], seed: int, fresh_per_step: float) -> None:
        self._sample = lru_cache(2 * _WINDOW)(lambda index: make(np.random.default_rng([seed, 0, index])))
        self._fresh_per_step = fresh_per_step

    def draw(self, rng: Generator, step: int, count: int) -> list[Sample]:
        newest = int(step * self._fresh_per_step) + 8 * count
        return [self._sample(i) for i in rng.integers(max(newest - _WINDOW, 0), newest, count).tolist()]


def _tone(rng: Generator, image: Grey) -> Grey:
    curve = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2))
    gain = rng.uniform(0.6, 1)
    curve = curve * gain + rng.uniform(0, 1 - gain)
    return cv2.LUT(image, ((1 - curve if rng.random() < 0.2 else curve) * 255 + 0.5).astype(np.uint8))


def _turn(pixels: Array, flip_x: bool, flip_y: bool, swap: bool) -> Array:
    pixels = pixels[..., :: -1 if flip_y else 1, :: -1 if flip_x else 1]
    return pixels.swapaxes(-1, -2) if swap else pixels


class SceneBatches:
    """Images, the heat map, and for each cell the corners (in cells, from its middle) and their weight."""

    def __init__(self, seed: int, batch: int) -> None:
        self._seed, self._batch = seed, batch
        self._pool = Pool(make_scene, seed, batch / 10)

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, 1, step])
        cells = SCENE_PX // STRIDE
        middles = np.stack(np.meshgrid(np.arange(cells), np.arange(cells)), -1) + 0.5
        images = np.empty((self._batch, 1, SCENE_PX, SCENE_PX), np.uint8)
        heat, weights = np.zeros((2, self._batch, cells, cells), np.float32)
        offsets = np.zeros((self._batch, cells, cells, 4, 2), np.float32)
        for i, scene in enumerate(self._pool.draw(rng, step, self._batch)):
            flip_x, flip_y, swap = (rng.random(3) < 0.5).tolist()
            images[i, 0] = _turn(_tone(rng, scene.image), flip_x, flip_y, swap)
            for quad in scene.quads:
                quad = np.where([flip_x, flip_y], SCENE_PX - quad, quad) / STRIDE
                quad = quad[:: -1 if flip_x ^ flip_y ^ swap else 1, :: -1 if swap else 1]
                centre = quad.mean(0)
                axes = np.array([quad[1] + quad[2], quad[2] + quad[3]]) - 2 * centre
                spread = axes.T @ axes * 0.13**2 + np.eye(2) * 0.35**2
                away = middles - centre
                bump = np.exp(-0.5 * (away @ np.linalg.inv(spread) * away).sum(-1))
                bump /= bump.max()
                near = bump > 0.3
                heat[i] = np.maximum(heat[i], bump)
                offsets[i, near] = quad - middles[near][:, None]
                weights[i, near] = bump[near] / bump[near].sum()
        return torch.from_numpy(images).float(), *map(torch.from_numpy, (heat, offsets, weights))


class PatchBatches:
    """Patches and their truth. Every eighth batch has the wide layout."""

    def __init__(self, seed: int, batch: int) -> None:
        self._seed, self._batch = seed, batch
        self._square = Pool(lambda rng: make_patch(rng, SQUARE), seed, batch / 6)
        self._wide = Pool(lambda rng: make_patch(rng, WIDE), seed, batch / 48)

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, 1, step])
        wide = step % 8 == 7
        turned = []
        for patch in (self._wide if wide else self._square).draw(rng, step, self._batch):
            flip_x, flip_y, swap = (rng.random(3) < 0.5).tolist()
            layers = np.concatenate([_tone(rng, patch.image)[None], patch.truth])
            turned.append(_turn(layers, flip_x, flip_y, swap and not wide))
        stacked = torch.from_numpy(np.stack(turned)).float()
        return stacked[:, :1], stacked[:, 1:] / 255


class GlimpseBatches:
    """Glimpses, the true corners in each, and whether it holds a symbol."""

    def __init__(self, seed: int, batch: int) -> None:
        self._seed, self._batch = seed, batch
        self._pool = Pool(make_shot, seed, batch / 20)

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, 1, step])
        shots = self._pool.draw(rng, step, self._batch)
        images, corners = zip(*(glimpse(rng, shot) for shot in shots), strict=True)
        toned = np.stack([_tone(rng, image) for image in images])[:, None]
        return tuple(torch.from_numpy(np.array(a, np.float32)) for a in (toned, corners, [s.real for s in shots]))
