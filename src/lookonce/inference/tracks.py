"""Following and counting the objects in a video's frames."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from lookonce.detections import Detections
from lookonce.errors import LookonceError
from lookonce.inference.blurring import blur_frames
from lookonce.inference.detector import Detector
from lookonce.inference.video import DetectedFrame, detect_frames
from lookonce.media.pixels import resize
from lookonce.tracking import Counter, Event, Tracker
from lookonce.video.frames import RECONNECT_SECONDS, Frame
from lookonce.video.reader import VideoReader, VideoSource, as_reader

# However few frames are looked at, an object keeps its id if one of them misses it.
_MIN_AGE_IN_LOOKS = 2.5


@dataclass(frozen=True, eq=False, kw_only=True)
class CountedFrame(DetectedFrame):
    """A frame, its tracked objects, and the crossings and visits that it makes sure of."""

    events: tuple[Event, ...]

    def to_json(self) -> dict[str, Any]:
        """Plain values, as `lookonce track --json` prints them."""
        return super().to_json() | {"events": [event.to_json() for event in self.events]}

    def closing(self, counter: Counter) -> CountedFrame:
        """After a loop was broken off at this frame: no objects, and the events that end them."""
        nothing = Detections.empty(self.detections.classes)
        return replace(self, detections=nothing, events=tuple(counter.finish()))


def track_frames(frames: Iterable[DetectedFrame], tracker: Tracker) -> Generator[DetectedFrame]:
    """The stage that tracks: each frame with only its confirmed objects, which have `track_ids`."""
    for frame in frames:
        yield replace(frame, detections=tracker.update(frame.detections, time=frame.time))


def count_frames(frames: Iterable[DetectedFrame], counter: Counter) -> Generator[CountedFrame]:
    """The stage that counts: each tracked frame with its events, once `counter` has had it.

    A recording's last frame also has the events that end the visits still under way.
    """
    size = None
    for frame, is_last in _with_last(frames):
        if frame.size != size:
            size = counter.size = frame.size
            _check_regions(counter, frame)
        events = counter.update(frame.detections, time=frame.time)
        if is_last:
            events += counter.finish()
        values: dict[str, Any] = {**vars(frame), "events": tuple(events)}
        yield CountedFrame(**values)


def _check_regions(counter: Counter, frame: Frame) -> None:
    try:
        for region in (*counter.lines, *counter.zones):
            region.check_inside(frame.size)
    except LookonceError as error:
        raise LookonceError(f"{frame.source}: {error}") from None


def _with_last(frames: Iterable[DetectedFrame]) -> Iterator[tuple[DetectedFrame, bool]]:
    """Each frame, and whether it ends a recording. A live frame does not wait for the next."""
    held = None
    try:
        for frame in frames:
            if held:
                yield held, False
            held = None if frame.live else frame
            if frame.live:
                yield frame, False
    except LookonceError:  # a damaged recording ends here
        if held:
            yield held, True
        raise
    if held:
        yield held, True


def _at_first_size(frames: Iterable[Frame]) -> Iterator[Frame]:
    """A source may change its size on the way, but tracks, lines and zones stay where they are."""
    size = None
    for frame in frames:
        size = size or frame.size
        yield frame if frame.size == size else replace(frame, pixels=resize(frame.pixels, *size))


def track_video(
    source: VideoSource | VideoReader,
    detector: Detector,
    counter: Counter | None = None,
    *,
    every: float | None = None,
    reconnect: float = RECONNECT_SECONDS,
    blur: bool = False,
) -> Generator[CountedFrame]:
    """`detect_video`, with ids for the objects, and the events of `counter`'s lines and zones.

        counter = Counter([Line.parse("gate=0,216,768,216")])
        for frame in track_video("road.mp4", detector, counter):
            print(frame.detections.track_ids, frame.events)
        print(counter.crossings)

    A track starts at a score above `detector.conf`, and weaker boxes may carry it on. With a
    long `every`, the counter's `max_age` is raised to suit. With `blur`, objects are hidden in the
    frames' pixels, whether or not they are tracked yet.
    """
    with as_reader(source, every, reconnect) as video:
        counter = counter or Counter(history=False)
        counter.max_age = max(counter.max_age, _MIN_AGE_IN_LOOKS * (video.every or 0))
        class_conf = detector.options.class_conf
        tracker = Tracker(detector.conf, max_age=counter.max_age, class_conf=class_conf)
        frames, share = _at_first_size(video), tracker.low_share
        if blur:
            found = blur_frames(frames, detector, share)
        else:
            found = detect_frames(frames, detector.with_conf_scaled(share))
        yield from count_frames(track_frames(found, tracker), counter)
