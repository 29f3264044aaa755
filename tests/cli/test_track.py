import csv
import json
import re
import shlex
import signal
import socket
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest
from typer.testing import CliRunner

import lookonce
from cameras import http_camera
from clips import played, write_clip
from lookonce.cli import app
from traffic import GATE, YARD, road, square_graph, write_road

DOCS = Path(__file__).parents[2] / "docs"
BOTH_WAYS = {"gate": {"forward": {"red": 1}, "backward": {"blue": 1}}}


def near(seconds):
    return pytest.approx(seconds, abs=0.11)


@pytest.fixture
def track(tmp_path, monkeypatch):
    """Runs `lookonce track` in this process, in a folder that holds `road.mp4`."""
    model, _ = write_road(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("http_proxy", raising=False)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments):
        command = ["track", "--model", str(model), "--threads", "1", *map(str, arguments)]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    yield run
    signal.signal(signal.SIGTERM, handler)


def summary_of(path="s.json"):
    return json.loads(Path(path).read_text())


def rows_of(path="e.csv"):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "lookonce", *arguments, "--model", "squares.onnx", "--threads", "1"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_json_csv_and_summary_tell_one_story(track):
    outputs = "--json", "--csv", "e.csv", "--summary", "s.json"
    result = track("road.mp4", "--line", GATE, "--zone", YARD, *outputs)
    frames = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 0 and [frame["frame"] for frame in frames] == list(range(40))
    ids = {(each["label"], each["track_id"]) for frame in frames for each in frame["detections"]}
    assert len(ids) == 2
    events = [event for frame in frames for event in frame["events"]]
    assert [(e["type"], e["name"], e["label"], e.get("direction"), e["time"]) for e in events] == [
        ("enter", "yard", "red", None, near(1)),
        ("cross", "gate", "blue", "backward", near(1.5)),
        ("cross", "gate", "red", "forward", near(2)),
        ("exit", "yard", "red", None, near(3.9)),
    ]
    assert [{key: text for key, text in row.items() if text} for row in rows_of()] == [
        {"source": "road.mp4"} | {key: str(value) for key, value in each.items()} for each in events
    ]
    summary = summary_of()
    assert {(each["label"], each["track_id"]) for each in summary["tracks"]} == ids
    assert summary["lines"] == BOTH_WAYS
    visit = {"track_id": dict(ids)["red"], "label": "red", "start": near(1), "end": near(3.9)}
    assert summary["zones"] == {"yard": {"visits": [visit]}}


def test_the_text_has_each_event_and_a_summary(track):
    lines = track(
        "road.mp4", "--line", GATE, "--zone", YARD, "--classes", "red"
    ).stdout.splitlines()
    assert [re.sub(r"\d\.\d+", "T", line) for line in lines] == [
        "road.mp4 at T s: red #1 entered yard",
        "road.mp4 at T s: red #1 crossed gate forward",
        "road.mp4 at T s: red #1 left yard after T s",
        "road.mp4",
        "  seen: 1 red",
        "  gate forward: 1 red",
        "  gate backward: 0",
        "  yard: 1 visit, mean T s, longest T s",
    ]


def test_fewer_frames_give_the_same_counts(track):
    result = track("road.mp4", "--line", GATE, "--every", 0.3, "--json", "--summary", "s.json")
    assert len(result.stdout.splitlines()) == 14 and summary_of()["lines"] == BOTH_WAYS


def test_the_copy_has_boxes_trails_lines_zones_and_counts(track):
    track("road.mp4", "--line", GATE, "--zone", YARD, "--classes", "red", "--out", "out")
    frames, duration = played(Path("out/road.mp4"))
    assert (len(frames), duration) == (40, pytest.approx(4))
    drawn = abs(frames[-1][1].astype(int) - road(39)).max(axis=2) > 60
    for rows, columns in {
        "box": (slice(140, 165), slice(42, 46)),
        "trail": (slice(102, 130), slice(62, 66)),
        "zone": (slice(130, 180), slice(126, 131)),
        "line": (slice(95, 97), slice(150, 250)),
        "counts": (slice(0, 60), slice(0, 30)),
    }.values():
        assert drawn[rows, columns].any(axis=1).all()
    assert not drawn[110:, 150:].any()


def test_a_row_has_the_label_that_won_the_vote(track):
    def green_at_first(index):
        pixels = road(index)
        return pixels[..., [1, 0, 2]].copy() if index < 15 else pixels

    write_clip(Path("late.mp4"), 40, paint=green_at_first)
    track("late.mp4", "--zone", YARD, "--csv", "e.csv")
    assert [(row["type"], row["label"]) for row in rows_of()] == [("enter", "red"), ("exit", "red")]


def test_a_long_recordings_rows_do_not_pile_up_in_memory(track):
    event = lookonce.Event("enter", "yard", 1, "red", 0.0)
    with lookonce.EventLog("e.csv") as log:
        for seconds, events, rows in ((0, (event,), 0), (59, (), 0), (61, (), 1)):
            nothing = lookonce.Detections.empty()
            log.add(lookonce.CountedFrame(road(0), 0, seconds, detections=nothing, events=events))
            assert len(rows_of()) == rows


def test_names_stay_text_in_a_spreadsheet(track):
    Path("squares.onnx").write_bytes(square_graph(("=red", "green", "blue")))
    Path("road.mp4").rename("@road.mp4")
    track("@road.mp4", "--line", f"+{GATE}", "--classes", "=red", "--csv", "e.csv")
    (row,) = rows_of()
    assert (row["source"], row["name"], row["label"]) == ("'@road.mp4", "'+gate", "'=red")


def test_each_source_has_its_own_regions_and_one_that_fails_stops_no_other(track):
    Path("broken.mp4").write_bytes(b"broken")
    sources = "road.mp4", "broken.mp4", "road.mp4", "photo.jpg"
    yard = YARD.replace("=", "@3=")
    result = track(*sources, "--line", GATE, "--zone", yard, "--summary", "s.json")
    assert result.exit_code == 1
    assert "broken.mp4: not a whole video" in result.stderr and "is a photo" in result.stderr
    summary = summary_of()
    assert summary["lines"] == {"gate": {"forward": {"red": 2}, "backward": {"blue": 2}}}
    assert [visit["source"] for visit in summary["zones"]["yard"]["visits"]] == ["road.mp4 (3)"]
    assert [each["lines"] for each in summary["sources"].values()] == [BOTH_WAYS] * 2
    assert len(summary["tracks"]) == 4


def test_a_source_that_changes_its_size_keeps_its_tracks(track):
    def larger(index):
        return road(index + 18).repeat(2, axis=0).repeat(2, axis=1)

    parts = write_clip(Path("a.ts"), 18, paint=road), write_clip(Path("b.ts"), 22, paint=larger)
    Path("both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    track("both.ts", "--line", GATE, "--summary", "s.json")
    assert summary_of()["lines"] == BOTH_WAYS and len(summary_of()["tracks"]) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--line 0,0,9,9", "malformed"),
        ("--line a=0,0,9", "malformed"),
        ("--zone a=0,0,9,9", "three or more points"),
        ("--line a=0,0,257,9", "road.mp4: line 'a' has the point 257,9 outside the 256×192 frame"),
        ("--line a=0,0,9,9 --line a@1=5,5,9,9", "two lines are named 'a'"),
        ("--line a@2=0,0,9,9", "is for source 2"),
        ("--every inf", "`every=` is inf"),
        ("--summary road.mp4", "was not written by lookonce"),
        ("--csv road.mp4", "was not written by lookonce"),
        ("--summary .", "was not written by lookonce"),
        ("--csv s.json", "both --summary and --csv"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_no_file(track, options, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(lookonce.LookonceError, match=message) as caught:
        track("road.mp4", "--summary", "s.json", "--csv", "e.csv", "--out", "out", *options.split())
    assert "\n" not in str(caught.value)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_rerun_replaces_its_outputs_unless_it_read_nothing(track):
    options = "--line", GATE, "--summary", "s.json", "--csv", "e.csv"
    for source, status in (("road.mp4", 0), ("road.mp4", 0), ("missing.mp4", 1)):
        assert track(source, *options).exit_code == status
        assert len(rows_of()) == 2 and summary_of()["lines"] == BOTH_WAYS


def there_and_back(number):
    return road(abs(number % 78 - 39))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_stalled_cameras_hold_up_no_other_and_ctrl_c_finishes_every_file(track, ending):
    with (
        http_camera("mjpeg", there_and_back) as working,
        http_camera("mjpeg", there_and_back) as stalling,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        stalling.stall_at = 25
        sources = f"http://127.0.0.1:{silent.getsockname()[1]}/t0ken", stalling.url, working.url
        everywhere = "all=0,0,256,0,256,192,0,192"
        options = f"--line {GATE} --zone {everywhere} --json --csv e.csv --summary s.json --out out"
        with start("track", *sources, *options.split()) as process:
            frames = []
            while sum(len(frame["events"]) for frame in frames) < 10:
                frames.append(json.loads(process.stdout.readline()))
            process.send_signal(ending)
            frames += map(json.loads, process.stdout)
            errors = process.stderr.read()
    # Both would have been reported, had anything waited for them to time out.
    assert process.returncode == 130 and "dropped" not in errors and "error" not in errors.lower()
    summary, rows = summary_of(), rows_of()
    assert len(summary["sources"]) == len({frame["source"] for frame in frames}) == 2
    assert len(rows) == sum(len(frame["events"]) for frame in frames)
    crossings = sum(sum(way.values()) for way in summary["lines"]["gate"].values())
    types = [row["type"] for row in rows]
    assert types.count("cross") == crossings >= 2
    assert types.count("enter") == types.count("exit") == len(summary["zones"]["all"]["visits"])
    for row in rows:
        assert abs(datetime.fromisoformat(row["clock"]).timestamp() - time.time()) < 600
        assert row["hour"] == f"{row['clock'][:10]} {row['clock'][11:13]}:00"
    copies = list(Path("out").iterdir())
    assert len(copies) == 2 and all(played(copy)[0] for copy in copies)
    everything = f"{frames}{errors}{summary}{rows}{copies}"
    assert not re.search("s3cret|t0ken|live", everything)

    track("road.mp4", "--line", GATE, "--csv", "e.csv")
    assert rows_of()[:-2] == rows


def test_detect_takes_several_cameras(track):
    with http_camera("mjpeg") as camera, start("detect", camera.url, camera.url, "--json") as run:
        names = set()
        while len(names) < 2:
            names.add(json.loads(run.stdout.readline())["source"])
        run.send_signal(signal.SIGINT)
        run.communicate()
    assert max(names) == f"{min(names)} (2)" and run.returncode == 130


def test_the_docs_lead_from_an_address_to_hourly_counts(track, capsys):
    page = (DOCS / "counting.md").read_text("utf-8").replace("\\\n", "")
    Path("squares.onnx").write_bytes(square_graph(("car", "person", "truck")))
    commands = [shlex.split(line) for line in re.findall(r"^lookonce (.*)", page, re.MULTILINE)]
    assert len(commands) == 4

    def at_720p(number):
        return there_and_back(number).repeat(4, axis=0).repeat(5, axis=1)[:720]

    with http_camera("mjpeg", at_720p) as camera:
        for command in commands:
            arguments = [camera.url if word.startswith("rtsp:") else word for word in command]
            with start(*arguments) as process:
                wanted = "crossed" if "--line" in command else " s: " if "detect" in command else ""
                stream = process.stdout if wanted else process.stderr
                assert any(wanted in line for line in stream), process.stderr.read()
                process.send_signal(signal.SIGINT)
                assert "error" not in process.communicate()[1].lower()
            assert process.returncode == 130
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    hourly = rows_of("hourly.csv")
    crossings = [row for row in rows_of("events.csv") if row["type"] == "cross"]
    assert sum(int(row["count"]) for row in hourly) == len(crossings) >= 2


def test_the_python_in_the_docs_does_what_the_command_does(track):
    Path("road.mp4").rename("clip.mp4")
    code = "\n".join(
        re.findall(r"```python\n(.*?)```", (DOCS / "video.md").read_text("utf-8"), re.S)
    )
    exec(code.replace("lookonce.load()", "lookonce.load('squares.onnx')"), {})
    track("clip.mp4", "--line", GATE, "--csv", "e.csv", "--summary", "s.json")
    assert rows_of("events.csv") == rows_of() != []
    assert summary_of("summary.json") == summary_of()
    assert len(played(Path("out.mp4"))[0]) == 40


@pytest.mark.real_data
def test_the_car_sample_has_two_cars_each_way(track, data):
    clip = data / "videos/car-detection.mp4"
    track(clip, "--model", "default", "--line", "gate=0,216,768,216", "--summary", "s.json")
    assert summary_of()["lines"] == {"gate": {"forward": {"car": 2}, "backward": {"car": 2}}}


@pytest.mark.real_data
def test_the_person_sample_has_six_visits(track, data):
    clip, room = data / "videos/one-by-one-person-detection.mp4", "room=0,0,768,0,768,432,0,432"
    track(clip, "--model", "default", "--classes", "person", "--zone", room, "--summary", "s.json")
    lengths = [visit["end"] - visit["start"] for visit in summary_of()["zones"]["room"]["visits"]]
    assert lengths == pytest.approx([13, 22, 19, 12, 27, 12], abs=2)
