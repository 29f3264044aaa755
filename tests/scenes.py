"""Objects that move as told, as a detector would report them."""

from itertools import pairwise

import numpy as np

from lookonce import Counter, Detections, Tracker

CLASSES = ("car", "truck", "person")


def box(x, y, width=60, height=40):
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]


def found(boxes, scores=0.9, class_ids=0, track_ids=None):
    count = len(boxes)
    scores, class_ids = np.broadcast_to(scores, count), np.broadcast_to(class_ids, count)
    return Detections(boxes, scores, class_ids, CLASSES, track_ids)


def path(*corners, steps=20):
    """Points along straight legs between corners."""
    legs = pairwise(corners)
    return [*np.vstack([np.linspace(a, b, steps, endpoint=False) for a, b in legs]), corners[-1]]


def track(frames, fps=10, tracker=None):
    tracker = tracker or Tracker()
    return [tracker.update(each, time=index / fps) for index, each in enumerate(frames)]


def count(frames, *regions, fps=10, **options):
    """Track and count to the end: the counter, and all its events."""
    lines, zones = ([each for each in regions if each.kind == kind] for kind in ("line", "zone"))
    counter, events = Counter(lines, zones, **options), []
    for index, tracked in enumerate(track(frames, fps)):
        events += counter.update(tracked, time=index / fps)
    return counter, events + counter.finish()
