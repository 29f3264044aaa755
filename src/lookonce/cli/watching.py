"""The video half of `lookonce detect`."""

import signal
from contextlib import closing
from pathlib import Path

from lookonce.cli.console import progress_bar, say, say_json
from lookonce.cli.summaries import summary
from lookonce.inference.detector import Detector
from lookonce.inference.video import detect_video
from lookonce.video.addresses import Address
from lookonce.views.video import annotate_video


def watch(
    source: Path | Address, detector: Detector, out: Path | None, reconnect: float, as_json: bool
) -> None:
    """Print each frame's JSON, or else a line whenever the objects in view change."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # finish the file, as for Ctrl-C
    frames = (
        annotate_video(source, detector, out, reconnect=reconnect)
        if out
        else detect_video(source, detector, reconnect=reconnect)
    )
    in_view = None
    with closing(frames), progress_bar(isinstance(source, Path)) as progress:
        for frame in frames:
            if as_json:
                say_json(frame.to_json())
            elif in_view != (in_view := sorted(frame.detections.labels)):
                say(f"{source} at {frame.time:.2f} s: {summary(frame.detections)}")
            progress(frame.progress or 0, f"frame {frame.index}")
