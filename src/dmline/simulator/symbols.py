"""Real symbols for the simulator, drawn by zxing-cpp so that they owe nothing to dmline's own tables."""

import numpy as np
import zxingcpp

from dmline.arrays import Array
from dmline.symbol.sizes import BY_NAME, SIZES


def encode(payload: str | bytes, size: str | None = None, **options: object) -> Array:
    """Rows × columns, true where marked. With no `size`, the smallest square that holds the payload."""
    options |= {"version": SIZES.index(BY_NAME[size]) + 1} if size else {"force_square": True}
    symbol = zxingcpp.create_barcode(payload, zxingcpp.BarcodeFormat.DataMatrix, **options)
    return np.asarray(symbol.to_image(add_quiet_zones=False)) < 128
