"""Real lookonce servers on loopback."""

import io
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx
from PIL import Image

from lookonce.server.running import serve
from lookonce.server.settings import Settings

SERVE = sys.executable, "-m", "lookonce", "serve", "--port", "0", "--threads", "1"


@contextmanager
def running(detector, **options):
    """Yield the address of a server in this process."""
    with serve(detector, port=0, settings=Settings(**options), background=True) as server:
        yield server.url


@contextmanager
def serving_process(*command, **options):
    """Yield a server's process, and the address that it printed."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            line = process.stderr.readline()
            assert "serving on http://127.0.0.1:" in line, line
            yield process, line.split()[-1]
        finally:
            process.kill()


def client_of(address):
    return httpx.Client(base_url=address, trust_env=False, timeout=60, verify=False)


def refused(response, status, words):
    answer = response.json()
    return (response.status_code, answer["success"]) == (status, False) and words in answer["error"]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def encoded(pixels, kind="PNG", **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()
