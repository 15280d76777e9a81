"""GigE Vision cameras, through Aravis. Needs the `gige` extra."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from dmline.errors import ConfigError, InputError
from dmline.ingest.frames import Frame, Gap, Item

_BUFFERS = 16


def load_aravis() -> tuple[Any, Any]:
    try:
        import gi

        gi.require_version("Aravis", "0.8")
        from gi.repository import Aravis, GLib
    except (ImportError, ValueError):
        raise ConfigError(
            "GigE cameras need Aravis (`apt-get install gir1.2-aravis-0.8`) and dmline's [gige] extra"
        ) from None
    return Aravis, GLib


def gige_frames(name: str, timeout_s: float) -> Iterator[Item]:
    """One connection's frames, in Mono8. Exposure, rate and hardware triggers stay as the camera has them."""
    aravis, glib = load_aravis()
    try:
        camera = aravis.Camera.new(name or None)
        camera.set_pixel_format(aravis.PIXEL_FORMAT_MONO_8)
        stream = camera.create_stream(None, None)
        for _ in range(_BUFFERS):
            stream.push_buffer(aravis.Buffer.new_allocate(camera.get_payload()))
        camera.set_acquisition_mode(aravis.AcquisitionMode.CONTINUOUS)
        camera.start_acquisition()
        expected = None
        while buffer := stream.timeout_pop_buffer(int(timeout_s * 1e6)):
            number = buffer.get_frame_id()
            if expected is not None and number > expected:
                yield Gap("missing_frames", number - expected)
            expected = number + 1
            if buffer.get_status() == aravis.BufferStatus.SUCCESS:
                height, width = buffer.get_image_height(), buffer.get_image_width()
                pixels = np.frombuffer(buffer.get_data(), np.uint8, height * width).reshape(height, width).copy()
                yield Frame(pixels, buffer.get_system_timestamp() / 1e9)
            else:
                yield Gap("bad_frame", 1, buffer.get_status().value_nick)
            stream.push_buffer(buffer)
    except glib.Error as error:
        raise InputError(error.message) from None
    raise InputError("timed out")
