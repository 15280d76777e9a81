"""What each network is asked to minimise. A loss returns its named terms, which the loop adds up."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid


def _corner_error(corners: Tensor, truth: Tensor) -> Tensor:
    """Which corner comes first is the decoder's business, so the best of the four orders counts."""
    return torch.stack([(corners - truth.roll(k, 1)).abs().mean((1, 2)) for k in range(4)]).amin(0)


def detector_loss(output: Tensor, heat: Tensor, offsets: Tensor, weights: Tensor) -> dict[str, Tensor]:
    """CenterNet's focal loss on the centres, and the corners' error as a share of the symbol's size."""
    logit = output[:, 0]
    belief = logit.sigmoid()
    centres = heat == 1
    symbols = centres.sum().clamp(min=1)
    hit = (1 - belief) ** 2 * logsigmoid(logit)
    miss = (1 - heat) ** 4 * belief**2 * logsigmoid(-logit)

    near = weights > 0
    cells, truth = output.permute(0, 2, 3, 1)[near], offsets[near]
    corners = cells[:, 2:].view(-1, 4, 2) * cells[:, 1, None, None].exp()
    side = (truth - truth.roll(1, 1)).norm(dim=2).mean(1)
    return {
        "centres": -torch.where(centres, hit, miss).sum() / symbols,
        "corners": 12 * (_corner_error(corners, truth) / side * weights[near]).sum() / symbols,
    }


def redraw_loss(output: Tensor, truth: Tensor) -> dict[str, Tensor]:
    modules, outline = binary_cross_entropy_with_logits(output, truth, reduction="none").mean((0, 2, 3))
    return {"modules": modules, "outline": 0.5 * outline}


def refiner_loss(output: Tensor, corners: Tensor, real: Tensor) -> dict[str, Tensor]:
    """The logarithm makes a small error worth shrinking even while some large ones remain."""
    output = output.flatten(1)
    error = _corner_error(output[:, 1:].view(-1, 4, 2), corners)
    return {
        "symbol": binary_cross_entropy_with_logits(output[:, 0], real),
        "corners": (torch.log1p(error / 0.03) * real).sum() / real.sum().clamp(min=1),
    }
