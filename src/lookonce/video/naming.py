"""Naming a video's drawn copy."""

import re
import time
from pathlib import Path

from lookonce.media.addresses import Address


def video_name(name: Path | Address) -> Path:
    """The name for a drawn video. A stream's has the time in it, to spare earlier recordings."""
    if isinstance(name, Address):
        words = re.findall(r"[\w.]+", name.name.rpartition("://")[2], re.ASCII)
        return Path(f"{'-'.join(words)[:100]}-{time.strftime('%Y%m%d-%H%M%S')}.mp4")
    return name if name.suffix.lower() == ".mp4" else name.with_name(f"{name.name}.mp4")
