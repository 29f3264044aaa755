"""The JSON that the command line and the server give for one picture."""

from typing import Any

from lookonce.detections import Detections


def record(source: str, size: tuple[int, int], found: Detections, **more: object) -> dict[str, Any]:
    width, height = size
    return {
        "source": source,
        **more,
        "width": width,
        "height": height,
        "detections": found.to_json(),
    }
