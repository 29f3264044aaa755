"""A real browser for tests of pages."""

import shutil
from contextlib import contextmanager

import pytest

# Without these, Chromium calls its makers' servers as it starts.
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


@contextmanager
def chromium_page(**options):
    """Yield a Playwright page; `options` are those of `new_page`, such as `viewport`.

    The block fails if a script threw, or if the page broke its own security policy.
    """
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("Chromium is not on PATH")
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
            thrown, logged = [], []
            page.on("pageerror", lambda error: thrown.append(error.stack))
            page.on("console", lambda message: logged.append(message.text))
            yield page
            faults = thrown + [line for line in logged if "Content Security Policy" in line]
            assert not faults, faults
        finally:
            browser.close()
