"""lookonce: a YOLO object detector that runs and learns on a CPU.

detector = lookonce.load()
found = detector("street.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lookonce import anchors, grid
from lookonce.boxes import iou, nms
from lookonce.detections import Detections
from lookonce.errors import LookonceError

if TYPE_CHECKING:
    from lookonce.datasets import Dataset, check, convert, open_dataset
    from lookonce.exporting.export import export
    from lookonce.hub import pull
    from lookonce.inference.blurring import blur, blur_frames
    from lookonce.inference.detector import Detector, load
    from lookonce.inference.records import Result
    from lookonce.inference.tracks import CountedFrame, count_frames, track_frames, track_video
    from lookonce.inference.video import DetectedFrame, detect_frames, detect_video
    from lookonce.labelling import label
    from lookonce.metrics.evaluation import evaluate
    from lookonce.quantisation.gate import quantise
    from lookonce.runtime.model import SAMPLE_PHOTO
    from lookonce.server.live import LivePage as LivePage
    from lookonce.server.running import serve as serve  # not in __all__: it needs an extra
    from lookonce.tracking import Counter, Event, Line, Tracker, Zone
    from lookonce.training import train
    from lookonce.video.frames import Frame
    from lookonce.video.reader import VideoReader
    from lookonce.video.together import read_together
    from lookonce.video.writer import VideoWriter
    from lookonce.views.counts import EventLog, write_summary
    from lookonce.views.drawing import draw
    from lookonce.views.explain import explain
    from lookonce.views.tracks import TrackDrawing
    from lookonce.views.video import annotate_video, draw_frame, write_frames

__version__ = "0.1.0"
__all__ = [
    "SAMPLE_PHOTO",
    "CountedFrame",
    "Counter",
    "Dataset",
    "DetectedFrame",
    "Detections",
    "Detector",
    "Event",
    "EventLog",
    "Frame",
    "Line",
    "LookonceError",
    "Result",
    "TrackDrawing",
    "Tracker",
    "VideoReader",
    "VideoWriter",
    "Zone",
    "anchors",
    "annotate_video",
    "blur",
    "blur_frames",
    "check",
    "convert",
    "count_frames",
    "detect_frames",
    "detect_video",
    "draw",
    "draw_frame",
    "evaluate",
    "explain",
    "export",
    "grid",
    "iou",
    "label",
    "load",
    "nms",
    "open_dataset",
    "pull",
    "quantise",
    "read_together",
    "track_frames",
    "track_video",
    "train",
    "write_frames",
    "write_summary",
]

# Imported on first use, so that `lookonce.iou` costs no more than NumPy.
_HOMES = {
    "Dataset": "datasets",
    "check": "datasets",
    "convert": "datasets",
    "blur": "inference.blurring",
    "blur_frames": "inference.blurring",
    "SAMPLE_PHOTO": "runtime.model",
    "Detector": "inference.detector",
    "Result": "inference.records",
    "annotate_video": "views.video",
    "Frame": "video.frames",
    "VideoReader": "video.reader",
    "VideoWriter": "video.writer",
    "read_together": "video.together",
    "detect_frames": "inference.video",
    "track_frames": "inference.tracks",
    "count_frames": "inference.tracks",
    "track_video": "inference.tracks",
    "draw_frame": "views.video",
    "write_frames": "views.video",
    "TrackDrawing": "views.tracks",
    "EventLog": "views.counts",
    "write_summary": "views.counts",
    "LivePage": "server.live",
    "detect_video": "inference.video",
    "export": "exporting.export",
    "serve": "server.running",
    "draw": "views.drawing",
    "explain": "views.explain",
    "evaluate": "metrics.evaluation",
    "label": "labelling",
    "load": "inference.detector",
    "open_dataset": "datasets",
    "pull": "hub",
    "quantise": "quantisation.gate",
    "train": "training",
    "CountedFrame": "inference.tracks",
    "Counter": "tracking",
    "DetectedFrame": "inference.video",
    "Event": "tracking",
    "Line": "tracking",
    "Tracker": "tracking",
    "Zone": "tracking",
}


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES, "__version__"})


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lookonce' has no attribute {name!r}")
    return getattr(import_module(f"lookonce.{_HOMES[name]}"), name)
