"""Several sources at once, each on its own thread, so that one that stalls holds up no other."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from lookonce.video.frames import VideoError
from lookonce.video.reader import VideoReader, VideoSource

# Ctrl-C is often pressed twice, and the second must not cost the files that are being finished.
_PATIENT_SECONDS = 5.0

log = logging.getLogger(__name__)


def read_together(
    sources: Iterable[VideoSource | VideoReader], work: Callable[[VideoReader], object]
) -> list[VideoError]:
    """Call `work` with a reader of each source, all at once, and wait for them to end.

        def count(video):
            for frame in detect_video(video, detector):
                print(frame.source, len(frame.detections))

        read_together(["rtsp://door/live", "rtsp://yard/live"], count)

    A source that cannot be read is logged, the others go on, and its error is returned. Ctrl-C,
    or any other error, ends every loop between two frames, and is raised once they have ended.
    """
    videos = [each if isinstance(each, VideoReader) else VideoReader(each) for each in sources]
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()

    def run(video: VideoReader) -> None:
        try:
            with video:
                work(video)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    runs = {}
    failures, left = [], len(videos)
    try:
        for video in videos:
            thread = threading.Thread(target=run, args=(video,), daemon=True)
            thread.start()
            runs[video] = thread
        while left:
            with suppress(queue.Empty):  # Windows lets Ctrl-C through only between waits
                ending, left = endings.get(timeout=0.2), left - 1
                if isinstance(ending, VideoError):
                    log.error("%s", ending)
                    failures.append(ending)
                elif ending:
                    raise ending
    finally:
        for video in videos:
            video.interrupt()
        patient_until = time.monotonic() + _PATIENT_SECONDS
        for video, thread in runs.items():
            # One that is still connecting has nothing to finish, and is left to time out.
            while video.opened and thread.is_alive():
                try:
                    thread.join(0.2)
                except KeyboardInterrupt:
                    if time.monotonic() > patient_until:
                        raise
    return failures
