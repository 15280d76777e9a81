"""What each effort spends. An effort limits work and never time, so a result does not depend on load."""

from dataclasses import dataclass
from typing import Literal

EffortName = Literal["fast", "normal", "thorough"]


@dataclass(frozen=True)
class Effort:
    confidence: float  # the detector's least for a quad
    belief: float  # the refiner's least for the grid step
    hard_belief: float  # the refiner's least for the costlier steps
    pyramid: int  # how many times smaller each level of a search is than the last
    retries: int  # quads of one symbol that get the costlier steps
    looks: int  # passes of the redraw network over one quad
    search: int  # unsure bits among which the gate flips pairs


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(confidence=0.3, belief=0.5, hard_belief=0.9, pyramid=4, retries=1, looks=1, search=0),
    "normal": Effort(confidence=0.2, belief=0.2, hard_belief=0.5, pyramid=3, retries=1, looks=3, search=40),
    "thorough": Effort(
        confidence=0.07, belief=0.02, hard_belief=0.1, pyramid=2, retries=3, looks=12, search=250
    ),
}
