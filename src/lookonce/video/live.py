"""Keeping up with a live source: its newest frame, and a new connection when it drops."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress

from lookonce.media.addresses import Address
from lookonce.video.decoding import Decoder, Picture
from lookonce.video.frames import OnSound, VideoError

_FIRST_WAIT, _MAX_WAIT = 0.25, 4.0

Choose = Callable[[Iterator[Picture]], Iterator[tuple[int, Picture]]]
"""Numbers pictures, and leaves out those that are not wanted."""

log = logging.getLogger(__name__)


class Feed:
    """Decodes a live source on a thread of its own, which also closes the decoder.

    Setting `stopped` ends it, even while the source is silent.
    """

    def __init__(
        self, address: Address, decoder: Decoder, reconnect: float, stopped: threading.Event
    ) -> None:
        self._address, self._first, self._reconnect = address, decoder, reconnect
        self._stopped = stopped
        self._newest: tuple[int, Picture] | None = None
        self._failure: Exception | None = None
        self._changed = threading.Condition()

    def newest(self, on_sound: OnSound | None, choose: Choose) -> Generator[tuple[int, Picture]]:
        """The newest chosen picture each time that one is asked for, and never one twice."""
        reader = threading.Thread(target=self._read, args=(on_sound, choose), daemon=True)
        reader.start()
        try:
            while not self._stopped.is_set():
                with self._changed:
                    # Windows lets Ctrl-C through only between waits.
                    self._changed.wait_for(lambda: self._newest or self._failure, 0.2)
                    newest, self._newest, failure = self._newest, None, self._failure
                if newest:
                    yield newest
                elif failure:
                    raise failure
        finally:
            self._stopped.set()
            reader.join(1)  # a stalled connection is left to time out by itself

    def _read(self, on_sound: OnSound | None, choose: Choose) -> None:
        try:
            for newest in choose(self._pictures(on_sound)):
                with self._changed:
                    self._newest = newest
                    self._changed.notify()
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify()

    def _pictures(self, on_sound: OnSound | None) -> Iterator[Picture]:
        name = self._address.name
        began, ended = time.monotonic(), 0.0
        decoder: Decoder | None = self._first
        dropped: float | None = None
        wait = _FIRST_WAIT
        while True:
            with suppress(VideoError), closing(decoder or Decoder(self._address)) as decoder:
                for picture in decoder.pictures(on_sound, began):
                    if self._stopped.is_set():
                        return
                    if dropped is not None:
                        log.info("%s: connected again", name)
                        dropped, wait = None, _FIRST_WAIT
                    ended = picture.time + picture.duration
                    yield picture
            decoder, now = None, time.monotonic()
            if dropped is None:
                dropped = now
                log.warning("%s: the connection dropped", name)
            if (left := dropped + self._reconnect - now) <= 0:
                raise VideoError(
                    f"{name}: did not come back within {self._reconnect:g} s; "
                    "check the source, or raise `reconnect=`"
                )
            if self._stopped.wait(min(wait, left)):
                return
            wait = min(2 * wait, _MAX_WAIT)
            # Frames that came in a burst may have run ahead of the clock.
            began = min(began, time.monotonic() - ended)
