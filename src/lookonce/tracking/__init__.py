"""Following objects from frame to frame, and counting them. Nothing here knows a model."""

from lookonce.tracking.counting import Counter
from lookonce.tracking.events import Event
from lookonce.tracking.regions import Line, Zone
from lookonce.tracking.tracker import Tracker

__all__ = ["Counter", "Event", "Line", "Tracker", "Zone"]
