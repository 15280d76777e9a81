"""Differentiable geometry on batches of polygons, each N × points × 2."""

import torch
from torch import Tensor


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def area(polygons: Tensor) -> Tensor:
    """Positive for those that run clockwise on the screen."""
    return _cross(polygons, polygons.roll(-1, 1)).sum(1) / 2


def crossing(quads: Tensor) -> Tensor:
    """Where the diagonals cross."""
    a, b, c, d = quads.unbind(1)
    return a + (c - a) * (_cross(b - a, d - b) / _cross(c - a, d - b))[:, None]


def polygon_iou(quads: Tensor, truth: Tensor) -> Tensor:
    """Intersection over union with convex, clockwise `truth`. `quads` may be concave; one inside out counts 0.

    The quad is clipped by each side of the truth in turn. A point beyond the side is moved onto it and not
    dropped, which adds no area and keeps the number of points equal in all of the batch.
    """
    clipped = quads
    for side in range(4):
        start, along = truth[:, side, None], (truth[:, (side + 1) % 4] - truth[:, side])[:, None]
        inward = torch.stack([-along[..., 1], along[..., 0]], 2) / along.norm(dim=2, keepdim=True)
        depth = ((clipped - start) * inward).sum(2, keepdim=True)
        drop = depth - depth.roll(-1, 1)
        crosses = depth * depth.roll(-1, 1) < 0
        kept = clipped - depth.clamp(max=0) * inward
        met = clipped + (clipped.roll(-1, 1) - clipped) * depth / torch.where(crosses, drop, 1)
        clipped = torch.stack([kept, torch.where(crosses, met, kept)], 2).flatten(1, 2)
    shared = area(clipped).clamp(min=0)
    return shared / (torch.maximum(area(quads).abs(), shared) + area(truth) - shared)


def onto_square(points: Tensor, quads: Tensor) -> Tensor:
    """The points under the perspective map that takes each quad to the unit square."""
    corners = torch.cat([quads, torch.ones_like(quads[..., :1])], 2)
    square = corners.new_tensor([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]).expand_as(corners)

    def from_basis(four: Tensor) -> Tensor:
        three = four[:, :3].mT
        return three * torch.linalg.solve(three, four[:, 3])[:, None]

    matrix = from_basis(square) @ from_basis(corners).inverse()
    mapped = points @ matrix[..., :2].mT + matrix[:, None, :, 2]
    return mapped[..., :2] / mapped[..., 2:].clamp(min=0.2)  # a wild guess may lie beyond the horizon
