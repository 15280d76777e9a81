"""`dmline train`."""

from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from dmline.errors import ConfigError

# The steps and the batch size of the shipped networks.
_SHIPPED_PLANS = {"detector": (60_000, 16), "refiner": (30_000, 64), "redraw": (36_000, 16)}


def train(
    network: Annotated[str, Argument(help="detector, refiner or redraw.")],
    out: Annotated[Path, Option(help="Holds the checkpoint, the curve and the model. A run resumes from it.")] = Path(
        "runs/model"
    ),
    steps: Annotated[int | None, Option(min=1, help="By default as many as the shipped network had.")] = None,
    batch: Annotated[int | None, Option(min=2)] = None,
    seed: Annotated[int, Option(min=0)] = 0,
    start: Annotated[str | None, Option("--from", help="Start from a model's folder, or from `default`.")] = None,
    device: Annotated[str, Option(help="cpu or cuda.")] = "cpu",
) -> None:
    """Train a network on generated pictures."""
    from dmline.runtime import Model, NetworkName

    name: Any = network
    if name not in get_args(NetworkName):
        raise ConfigError(f"{network!r} is not one of {', '.join(get_args(NetworkName))}")
    try:
        from dmline.training import loop
    except ImportError as error:
        raise ConfigError(f"training needs {error.name}: install dmline's [torch] extra") from None
    plan = loop.Plan(name, steps or _SHIPPED_PLANS[name][0], batch or _SHIPPED_PLANS[name][1], seed)
    loop.train(plan, out, device, Model(None if start == "default" else Path(start)).path(name) if start else None)
    print(f"wrote {out / name}.onnx: use it with --model {out}")
