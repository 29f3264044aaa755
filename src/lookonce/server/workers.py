"""Detecting on a few threads, behind a queue of bounded length."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

from lookonce.detections import Detections
from lookonce.errors import ImageError, TooLargeError
from lookonce.inference.detector import Detector
from lookonce.server.settings import Settings
from lookonce.server.uploads import Upload, busy


class Workers:
    """`load` is the number of pictures that are waiting or being worked on."""

    def __init__(self, detector: Detector, settings: Settings) -> None:
        self.load = 0
        self._detector = detector
        self._capacity = settings.workers + settings.max_queue
        self._free = asyncio.Semaphore(settings.workers)
        self._threads = ThreadPoolExecutor(settings.workers)

    async def detect(
        self, request: Request, upload: Upload, conf: float | None
    ) -> tuple[tuple[int, int], Detections]:
        """The picture's (width, height), and what is in it."""
        if self.load >= self._capacity:
            raise busy()
        self.load += 1
        try:
            async with self._free:
                # Frigate hangs up after 100 ms. Working for those who left would make all late.
                if await request.is_disconnected():
                    raise ClientDisconnect
                return await asyncio.wrap_future(self._threads.submit(self._work, upload, conf))
        except ImageError as error:
            raise HTTPException(
                413 if isinstance(error, TooLargeError) else 400, str(error)
            ) from None
        finally:
            self.load -= 1

    def _work(self, upload: Upload, conf: float | None) -> tuple[tuple[int, int], Detections]:
        result = self._detector.with_options(conf=conf).detect(upload.content, upload.name)
        return result.size, result.detections
