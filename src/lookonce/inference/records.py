"""The JSON that the command line and the server give for one picture."""

from typing import Any

from lookonce.detections import Detections
from lookonce.media.pixels import Pixels


def record(source: str, pixels: Pixels, found: Detections, **more: object) -> dict[str, Any]:
    height, width = pixels.shape[:2]
    size = {"width": width, "height": height}
    return {"source": source, **more, **size, "detections": found.to_json()}
