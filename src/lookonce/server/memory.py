"""The memory for decoding, shared out so that large pictures cannot hold up small ones."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from PIL import Image

from lookonce.server.settings import MEGABYTE

SPARE_BYTES = 100 * MEGABYTE

# glibc gives back blocks over 32 MiB when they are freed. Of Pillow's usual 16 MiB ones, each
# thread would keep a whole picture's worth.
_PILLOW_BLOCK_BYTES = 64 * 2**20


class DecodingMemory:
    """A picture that fits in `SPARE_BYTES` goes at once. Others wait their turn for `size`."""

    def __init__(self, size: int) -> None:
        Image.core.set_block_size(_PILLOW_BLOCK_BYTES)  # type: ignore[attr-defined]
        self.size = self._free = size
        self._turn, self._freed = asyncio.Lock(), asyncio.Event()
        self._spare, self._spare_lock = SPARE_BYTES, threading.Lock()

    @contextmanager
    def if_spare(self, cost: int) -> Iterator[bool]:
        """Whether `cost` bytes could be had without waiting. For any thread."""
        with self._spare_lock:
            taken = cost if cost <= self._spare else 0
            self._spare -= taken
        try:
            yield taken == cost
        finally:
            with self._spare_lock:
                self._spare += taken

    @asynccontextmanager
    async def reserved(self, cost: int) -> AsyncIterator[None]:
        """Wait, behind those who came first, for `cost` bytes: no more than `size`."""
        async with self._turn:
            while cost > self._free:
                self._freed.clear()
                await self._freed.wait()
            self._free -= cost
        try:
            yield
        finally:
            self._free += cost
            self._freed.set()
