"""A real lookonce server on loopback, in this process."""

import io
import threading
from contextlib import contextmanager

from PIL import Image

from lookonce.server.running import listen, server_for
from lookonce.server.settings import Settings


@contextmanager
def running(detector, **options):
    """Yield the server's address."""
    settings = Settings(**options)
    server = server_for(detector, settings)
    with listen("127.0.0.1", 0, settings) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()
