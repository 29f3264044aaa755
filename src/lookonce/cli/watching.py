"""What `detect` and `track` do alike with video: read it, write it, show it, tell its progress."""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from lookonce.cli.console import err, notice, progress_bar
from lookonce.cli.jobs import Job
from lookonce.cli.outputs import Outputs
from lookonce.errors import needs_extra
from lookonce.inference.video import DetectedFrame
from lookonce.tracking import Counter
from lookonce.video.frames import VideoError
from lookonce.video.reader import VideoReader
from lookonce.video.together import read_together
from lookonce.video.writer import VideoWriter
from lookonce.views.tracks import TrackDrawing
from lookonce.views.video import write_frames

if TYPE_CHECKING:
    from lookonce.server.live import LivePage


@dataclass(frozen=True)
class Watcher:
    """The options that say how video is read, the page of `--show`, and what is written."""

    every: float | None
    reconnect: float
    page: "LivePage | None"
    outputs: Outputs

    def run(self, jobs: Iterable[Job], work: Callable[[Job, VideoReader], None]) -> int:
        """Do `work` on each file in turn, and then on all streams at once. Count the failures."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # finish files, as for Ctrl-C
        videos = {
            VideoReader(job.source, every=self.every, reconnect=self.reconnect): job for job in jobs
        }
        failures = []

        def attempt(video: VideoReader) -> None:
            try:
                work(videos[video], video)
            except VideoError as error:
                notice(f"error: {error}")
                failures.append(video.name)

        # A file gets a thread too, where Ctrl-C cannot come between a count and its report.
        for video in [video for video in videos if isinstance(video.source, Path)]:
            read_together([video], attempt)
            del videos[video]
        read_together(videos, attempt)
        return len(failures)

    def play[AnyFrame: DetectedFrame](
        self,
        job: Job,
        video: VideoReader,
        frames: Iterable[AnyFrame],
        report: Callable[[AnyFrame], None],
        counter: Counter | None = None,
    ) -> None:
        """Report each of `frames`, which come from `video`, and write and show it if asked."""
        with ExitStack() as stack:
            outputs, frames = self.outputs, _reported(frames, report)
            if job.out:
                writer = stack.enter_context(VideoWriter(job.out, like=video))
                draw = TrackDrawing(counter, labels=outputs.labels) if counter else outputs.draw
                frames = write_frames(frames, writer, draw)
            if self.page:  # it draws the lines and zones itself
                draw = TrackDrawing(labels=outputs.labels) if counter else outputs.draw
                frames = self.page.show(frames, draw, counter, job.number)
            progress = stack.enter_context(progress_bar(isinstance(job.source, Path)))
            for frame in frames:
                if outputs.crops:
                    name = f"{job.name}_{frame.index:06}"
                    outputs.crops.write(frame.pixels, frame.detections, name)
                progress(frame.progress or 0, f"frame {frame.index}")


def _reported[AnyFrame: DetectedFrame](
    frames: Iterable[AnyFrame], report: Callable[[AnyFrame], None]
) -> Iterator[AnyFrame]:
    for frame in frames:
        report(frame)
        yield frame


@contextmanager
def shown(show: bool, port: int) -> Iterator["LivePage | None"]:
    """The page of `--show`, opened in a browser if someone is at a desktop."""
    if not show:
        yield None
        return
    with needs_extra("serve", "--show"):
        from lookonce.server.live import LivePage
    with LivePage(port, os.environ.get("LOOKONCE_API_KEY") or None) as page:
        desktop = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
        if err.is_terminal and desktop:
            typer.launch(page.url)
        yield page
