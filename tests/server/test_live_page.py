"""The page of `--show`, in Chromium."""

import json
import shlex
import subprocess
import sys
import time
import urllib.error
import urllib.request
from dataclasses import replace

import pytest
from PIL import Image

import lookonce
from browsing import chromium_page
from lookonce import Counter, Line, LivePage, TrackDrawing, Zone
from lookonce.server import live
from traffic import GATE, SIZE, YARD, road, write_road

CLIPBOARD = ["clipboard-read", "clipboard-write"]
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(live, "LINGER_SECONDS", 0)
    monkeypatch.delenv("http_proxy", raising=False)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_road(tmp_path_factory.mktemp("road"))


@pytest.fixture(scope="module")
def play(files):
    """Shows the road on a page as a camera would, up to the moment after both have crossed."""
    model, clip = files
    detector = lookonce.load(model, threads=1)

    def run(shown, counter=None, number=None, source="road"):
        frames = lookonce.track_video(clip, detector, counter)
        frames = (replace(frame, clock=time.time(), source=source) for frame in frames)
        for frame in shown.show(frames, TrackDrawing(), counter, number):
            if frame.index == 30:
                break

    return run


def on_screen(page, x, y, panel=0):
    box = page.locator("svg").nth(panel).bounding_box()
    x, y = min(max(x, 1), SIZE[0] - 1), min(max(y, 1), SIZE[1] - 1)
    return box["x"] + x / SIZE[0] * box["width"], box["y"] + y / SIZE[1] * box["height"]


def drag(page, start, end, panel=0):
    page.mouse.move(*on_screen(page, *start, panel))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end, panel), steps=3)
    page.mouse.up()


def options(page):
    return shlex.split(page.input_value("#options"))


def counts(page):
    return dict(zip(*(page.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))


def test_the_page_shows_the_counts_and_a_mouse_draws_the_options(play):
    with LivePage() as shown, chromium_page(permissions=CLIPBOARD) as page:
        page.goto(shown.url)
        play(shown, Counter([Line.parse(GATE)], [Zone.parse(YARD)]), source="<b>road\udcff")
        page.wait_for_selector("text=at 3.0 s")
        assert page.inner_text("figcaption b").startswith("<b>road")
        page.wait_for_function("() => document.querySelector('img').naturalWidth === 256")
        wanted = {"gate forward": "1 red", "gate backward": "1 blue", "yard now": "1 red"}
        assert counts(page).items() >= wanted.items()
        assert options(page) == ["--line", GATE, "--zone", YARD]

        page.locator(".delete").last.click()
        drag(page, (256, 96), (200, 120))
        page.click(".reverse")
        drag(page, (30, 0), (40, 192))
        page.locator("#regions input").last.fill("Jo's door")
        page.click("#zone")
        drag(page, (150, 20), (240, 60))
        for corner in ((100, 140), (160, 150), (120, 180), (100, 140)):
            page.mouse.click(*on_screen(page, *corner))
        page.mouse.click(*on_screen(page, 80, 40))
        page.keyboard.press("Escape")
        assert options(page) == [
            *("--line", "gate=200,120,0,96", "--line", "Jo's door=30,0,40,192"),
            *("--zone", "zone1=150,20,240,20,240,60,150,60"),
            *("--zone", "zone2=100,140,160,150,120,180"),
        ]
        page.locator("#regions input").last.fill("zone1")
        assert options(page)[-1].startswith("zone2=")
        page.click("#copy")
        page.wait_for_selector("text=Copied")
        assert page.evaluate("navigator.clipboard.readText()") == page.input_value("#options")


def test_a_finger_draws_on_the_second_camera_after_the_run_has_ended(play):
    with chromium_page(**PHONE) as page:
        with LivePage() as shown:
            play(shown, Counter(), 1, "door")
            play(shown, Counter(), 2, "yard")
            page.goto(shown.url)
            page.wait_for_selector("text=2. yard")
        page.wait_for_selector("text=The run has ended")
        touch = page.context.new_cdp_session(page)
        path = [on_screen(page, *point) for point in ((0, 50), (128, 100), (256, 150))]
        for kind, spot in zip(("Start", "Move", "Move", "End"), (*path, None), strict=True):
            points = [{"x": spot[0], "y": spot[1]}] if spot else []
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.tap("#zone")
        page.wait_for_selector("#zone[aria-pressed=true]")  # a quick drag must not swallow the tap
        page.locator("svg").last.scroll_into_view_if_needed()
        for corner in ((40, 40), (200, 40), (120, 160)):
            page.touchscreen.tap(*on_screen(page, *corner, panel=1))
        page.tap("#finish")
        assert options(page) == [
            *("--line", "line1@1=0,50,256,150", "--zone", "zone1@2=40,40,200,40,120,160")
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_with_a_key_nothing_is_shown_until_it_is_given(play):
    with LivePage(api_key="sesame") as shown, chromium_page() as page:
        play(shown)
        page.goto(shown.url)
        for key, answer in (("wrong", "That is not the API key"), ("sesame", "Running")):
            assert not page.locator("figure").count()
            page.fill("#key", key)
            page.keyboard.press("Enter")
            page.wait_for_selector(f"text={answer}")
        assert counts(page)["in view"] in ("1 red, 1 blue", "1 blue, 1 red")


def state_of(url, **headers):
    with urllib.request.urlopen(urllib.request.Request(f"{url}/state", headers=headers)) as answer:
        assert "Access-Control-Allow-Origin" not in answer.headers
        return json.load(answer)


def test_another_host_name_is_refused():
    with LivePage() as shown, pytest.raises(urllib.error.HTTPError, match="403"):
        assert shown.url.startswith("http://127.0.0.1:")
        state_of(shown.url, Host="rebound.example")


@pytest.mark.parametrize("arguments", [["track", "road.mp4"], ["detect", "road.mp4", "a.png"]])
def test_a_command_shows_a_recording_at_its_own_speed_and_then_ends(files, arguments):
    model, _ = files
    Image.fromarray(road(0)).save(model.parent / "a.png")
    command = [sys.executable, "-m", "lookonce", *arguments, "--model", model, "--show"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=model.parent, **pipes) as process:
        url, states = process.stderr.readline().split()[-1], []
        while not (states and states[-1]["ended"]):
            states.append(state_of(url))
            time.sleep(0.1)
    panels = [panel for state in states for panel in state["panels"]]
    assert process.returncode == 0 and panels[-1]["source"] == arguments[-1]
    assert len({panel["time"] for panel in panels}) > 3
