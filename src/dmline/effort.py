"""What each effort spends. An effort limits work and never time, so a result does not depend on load."""

from dataclasses import dataclass
from typing import Literal

EffortName = Literal["fast", "normal", "thorough"]


@dataclass(frozen=True)
class Effort:
    confidence: float  # the least that earns a quad the grid step
    hard_confidence: float  # the least that earns it the costlier steps
    looks: int  # passes of the redraw network over one quad
    search: int  # unsure bits among which the gate flips pairs
    pyramid: int  # how many times smaller each level of the search is than the last
    retries: int  # quads of one symbol that get the costlier steps


EFFORTS: dict[EffortName, Effort] = {
    "fast": Effort(confidence=0.25, hard_confidence=0.5, looks=1, search=0, pyramid=4, retries=1),
    "normal": Effort(confidence=0.15, hard_confidence=0.25, looks=3, search=40, pyramid=3, retries=1),
    "thorough": Effort(confidence=0.06, hard_confidence=0.1, looks=12, search=250, pyramid=2, retries=3),
}
