"""What the reader reports."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal

from dmline.arrays import Array, Corners
from dmline.symbol.message import StructuredAppend

Step = Literal["grid", "libdmtx", "learned"]
Polarity = Literal["dark", "light"]
Reason = Literal["no_finder", "past_repair", "bad_message", "excluded"]


def _rounded(corners: Corners) -> list[list[float]]:
    return corners.round(2).tolist()


@dataclass(frozen=True, eq=False)
class Quad:
    """A place where the detector expects a symbol. The corners run clockwise from any one of them."""

    corners: Corners
    confidence: float

    def to_json(self) -> dict[str, Any]:
        return {"corners": _rounded(self.corners), "confidence": round(self.confidence, 3)}


@dataclass(frozen=True, eq=False)
class Unread(Quad):
    """A quad that gave no payload, and why."""

    reason: Reason

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"reason": self.reason}


@dataclass(frozen=True, eq=False)
class Code:
    """A symbol that passed the gate.

    `corners` start at the corner of the L and go on to the symbol's own bottom right, top right and top left.
    """

    data: bytes
    text: str
    corners: Corners
    identifier: str
    size: str  # rows x columns
    polarity: Polarity  # of the marked modules
    mirrored: bool
    errors: int  # codewords corrected
    step: Step
    structured_append: StructuredAppend | None
    reader_programming: bool
    modules: Array = field(repr=False)  # rows × columns, true where marked, after correction

    @property
    def angle_deg(self) -> float:
        """How far the symbol is turned clockwise, from 0 up to 360; a mirror image is judged by its upright edge."""
        x, y = (self.corners[3] - self.corners[0]).tolist()
        return round(math.degrees(math.atan2(x, -y)), 1) % 360

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "hex": self.data.hex(),
            "corners": _rounded(self.corners),
            "identifier": self.identifier,
            "size": self.size,
            "angle_deg": self.angle_deg,
            "polarity": self.polarity,
            "mirrored": self.mirrored,
            "errors": self.errors,
            "step": self.step,
            "structured_append": self.structured_append and vars(self.structured_append),
            "reader_programming": self.reader_programming,
        }
