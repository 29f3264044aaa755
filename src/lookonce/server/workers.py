"""Detecting on a few threads, behind a queue of bounded length and within bounded memory."""

import asyncio
import traceback
from collections.abc import Callable

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import Message

from lookonce.errors import ImageError, TooLargeError
from lookonce.inference.detector import Detector
from lookonce.inference.preprocess import min_decoded_side
from lookonce.media.images import decoding_bytes
from lookonce.server.forms import Form
from lookonce.server.memory import DecodingMemory
from lookonce.server.settings import MEGABYTE, Settings
from lookonce.server.threads import WarmThreads
from lookonce.server.uploads import busy


class Workers:
    """`load` is the number of pictures that are waiting or being worked on."""

    def __init__(self, detector: Detector, settings: Settings) -> None:
        self.load = 0
        # The extra one keeps the cores busy while another waits for the interpreter's lock.
        count = settings.workers or detector.model.threads + 1
        self._capacity = count + settings.max_queue
        self._threads = WarmThreads(count)
        self._memory = DecodingMemory(round(settings.max_decode_mb * MEGABYTE))
        self._min_side = min_decoded_side(detector.description)

    async def run[Answer](self, request: Request, form: Form, work: Callable[[], Answer]) -> Answer:
        """Do `work`, which decodes the form's picture, once there is a thread and the memory."""
        if self.load >= self._capacity:
            raise busy()
        self.load += 1
        hung_up = asyncio.ensure_future(request.receive())  # all that can follow a whole body
        try:
            cost, answer = await self._on_thread(lambda: self._work_if_small(form, work), hung_up)
            if answer is not None:
                return answer
            async with self._memory.reserved(cost):
                return await self._on_thread(work, hung_up)
        except ImageError as error:
            _free_pixels(error)
            status = 413 if isinstance(error, TooLargeError) else 400
            raise HTTPException(status, str(error)) from None
        finally:
            hung_up.cancel()
            self.load -= 1

    def _work_if_small[Answer](
        self, form: Form, work: Callable[[], Answer]
    ) -> tuple[int, Answer | None]:
        cost = decoding_bytes(form.picture, form.name, self._min_side)
        if cost > self._memory.size:
            raise TooLargeError(
                f"{form.name}: would take {cost / MEGABYTE:,.0f} MB to decode, over the limit of "
                f"{self._memory.size / MEGABYTE:,.0f} MB; shrink it, or save it as JPEG"
            )
        with self._memory.if_spare(cost) as granted:
            return cost, work() if granted else None

    async def _on_thread[Answer](
        self, work: Callable[[], Answer], hung_up: asyncio.Future[Message]
    ) -> Answer:
        # Frigate hangs up after 100 ms. Working for those who left would make all late.
        if hung_up.done():
            raise ClientDisconnect
        job = self._threads.submit(work)
        hung_up.add_done_callback(lambda _: job.cancel())  # which spares one that has begun
        try:
            return await asyncio.wrap_future(job)
        except asyncio.CancelledError:
            if hung_up.done():
                raise ClientDisconnect from None
            raise


def _free_pixels(error: BaseException | None) -> None:
    """A traceback would keep a half-decoded picture until the next garbage collection."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
