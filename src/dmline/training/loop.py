"""The training loop. It keeps a checkpoint in its folder and resumes from it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import torch
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from torch import Tensor, nn

from dmline.decoder_worker.network import RedrawNetwork, RefinerNetwork
from dmline.detector_worker.network import DetectorNetwork
from dmline.errors import DmlineError
from dmline.training.batches import Batch, GlimpseBatches, PatchBatches, SceneBatches
from dmline.training.export import export
from dmline.training.losses import detector_loss, redraw_loss, refiner_loss
from dmline.weights import load_into


@dataclass(frozen=True)
class Recipe:
    network: Callable[[], nn.Module]
    batches: Callable[[int, int], Callable[[int], Batch]]
    loss: Callable[..., dict[str, Tensor]]


RECIPES = {
    "detector": Recipe(DetectorNetwork, SceneBatches, detector_loss),
    "refiner": Recipe(RefinerNetwork, GlimpseBatches, refiner_loss),
    "redraw": Recipe(RedrawNetwork, PatchBatches, redraw_loss),
}


@dataclass(frozen=True)
class Plan:
    network: str
    steps: int
    batch: int = 16
    seed: int = 0
    learning_rate: float = 0.004


class Optimiser:
    """Muon for the convolutions inside the network and Adam for the rest."""

    def __init__(self, network: nn.Module) -> None:
        named = dict(network.named_parameters())
        self._kernels = [p for name, p in named.items() if p.ndim == 4 and p.shape[1] > 1 and "head" not in name]
        # Muon takes matrices. A channels-last kernel flattens to one without a copy.
        self._matrices = [p.detach().permute(0, 2, 3, 1).view(len(p), -1) for p in self._kernels]
        others = [p for p in named.values() if not any(p is kernel for kernel in self._kernels)]
        self.parts = [
            torch.optim.Muon(self._matrices, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, weight_decay=0, fused=True),
        ]

    def step(self, learning_rate: float) -> None:
        for kernel, matrix in zip(self._kernels, self._matrices, strict=True):
            assert kernel.grad is not None
            matrix.grad = kernel.grad.permute(0, 2, 3, 1).reshape(matrix.shape)
        for part in self.parts:
            part.param_groups[0]["lr"] = learning_rate
            part.step()


def train(plan: Plan, folder: Path, device: str = "cpu", start: Path | None = None, save_every: int = 250) -> None:
    """Trains to the end of the plan, from the folder's checkpoint or else from the weights in `start`.

    The folder then holds the network's model file, and is what `--model` takes.
    """
    recipe = RECIPES[plan.network]
    cv2.setNumThreads(1)
    torch.manual_seed(plan.seed)
    network = recipe.network()
    if start:
        load_into(network, start)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(network)
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint = folder / f"{plan.network}.checkpoint"
    done = _resume(checkpoint, plan, network, optimiser) if checkpoint.exists() else 0
    batches = recipe.batches(plan.seed, plan.batch)
    half = device != "cpu" or torch.cpu._is_avx512_bf16_supported()

    totals: dict[str, float] = {}
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[loss]}")) as bar:
        task = bar.add_task(plan.network, total=plan.steps, completed=done, loss="")
        for step in range(done, plan.steps):
            images, *truth = (tensor.to(device) for tensor in batches(step))
            with torch.autocast(device, torch.bfloat16, enabled=half):
                output = network(images.contiguous(memory_format=torch.channels_last))
            terms = recipe.loss(output.float(), *truth)
            network.zero_grad()
            torch.stack(list(terms.values())).sum().backward()
            # A short warm-up, a plateau, then a straight line to zero.
            optimiser.step(plan.learning_rate * min((step + 1) / 100, 1, (1 - step / plan.steps) / 0.7))
            totals = {name: totals.get(name, 0) + term.item() for name, term in terms.items()}
            bar.advance(task)
            if (step + 1) % save_every == 0 or step + 1 == plan.steps:
                means = {name: round(total / (step + 1 - done), 4) for name, total in totals.items()}
                done, totals = step + 1, {}
                _save(checkpoint, plan, done, network, optimiser)
                with checkpoint.with_suffix(".jsonl").open("a") as curve:
                    print(json.dumps({"step": done, **means}), file=curve)
                bar.update(task, loss=" ".join(f"{name} {mean}" for name, mean in means.items()))
    samples = (batches(step)[0] for step in range(8))
    export(network, samples, folder / f"{plan.network}.onnx", {"plan": json.dumps(asdict(plan))})


def _save(path: Path, plan: Plan, step: int, network: nn.Module, optimiser: Optimiser) -> None:
    state = {"plan": asdict(plan), "step": step, "network": network.state_dict()}
    partial = path.with_suffix(".partial")
    torch.save(state | {"optimiser": [part.state_dict() for part in optimiser.parts]}, partial)
    partial.replace(path)


def _resume(path: Path, plan: Plan, network: nn.Module, optimiser: Optimiser) -> int:
    state = torch.load(path, map_location="cpu", weights_only=True)
    if state["plan"] != asdict(plan):
        raise DmlineError(f"{path} belongs to another plan, {state['plan']}: repeat that or choose a new folder")
    network.load_state_dict(state["network"])
    for part, saved in zip(optimiser.parts, state["optimiser"], strict=True):
        part.load_state_dict(saved)
    return int(state["step"])
