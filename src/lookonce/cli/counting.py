"""One run of `lookonce track`: each source's counter, and what is printed and written of it."""

from dataclasses import dataclass, field
from pathlib import Path

from lookonce.cli.console import notice, say, say_json
from lookonce.cli.jobs import Job
from lookonce.cli.watching import Watcher
from lookonce.inference.detector import Detector
from lookonce.inference.tracks import CountedFrame, track_video
from lookonce.media.images import IMAGE_SUFFIXES
from lookonce.tracking import Counter, Line, Zone
from lookonce.video.frames import VideoError
from lookonce.video.reader import VideoReader
from lookonce.views.counts import EventLog, describe_counts, describe_event, write_summary


@dataclass
class CountingRun:
    """`lines` and `zones` are by the source's number. `counters` has those that gave a frame."""

    detector: Detector
    watcher: Watcher
    lines: dict[int, list[Line]]
    zones: dict[int, list[Zone]]
    log: EventLog | None
    summary: Path | None
    as_json: bool
    counters: dict[str, Counter] = field(default_factory=dict)

    def track(self, job: Job, video: VideoReader) -> None:
        if isinstance(job.source, Path) and job.source.suffix.lower() in IMAGE_SUFFIXES:
            raise VideoError(f"{video.name}: is a photo; give a video, or use lookonce detect")
        number = job.number or 1
        counter = Counter(self.lines[number], self.zones[number], history=bool(self.summary))
        if video.name in self.counters:  # a file that is named twice
            video.name = f"{video.name} ({number})"
        last: CountedFrame | None = None

        def report(frame: CountedFrame) -> None:
            nonlocal last
            last, self.counters[video.name] = frame, counter
            self._report(frame)

        try:
            frames = track_video(video, self.detector, counter, blur=self.watcher.outputs.blur)
            self.watcher.play(job, video, frames, report, counter)
        finally:
            closing = last and last.closing(counter)
            if closing and closing.events:
                self._report(closing)
            if self.log:
                self.log.flush(video.name)

    def _report(self, frame: CountedFrame) -> None:
        if self.log:
            self.log.add(frame)
        if self.as_json:
            say_json(frame.to_json())
        else:
            for event in frame.events:
                say(f"{frame.source} at {event.time:.2f} s: {describe_event(event)}")

    def finish(self) -> None:
        if self.summary and self.counters:
            write_summary(self.counters, self.summary)
        for source, counter in self.counters.items():
            rows = [f"  {heading}: {text}" for heading, text in describe_counts(counter)]
            (notice if self.as_json else say)("\n".join([source, *rows]))
