import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from lookonce import Counter, Line, LookonceError, Zone
from scenes import box, count, found, path

GATE = Line.parse("gate=0,200,600,200")
YARD = Zone.parse("yard=200,100,400,100,400,300,200,300")
FRAME = (600, 400)


def drive(*corners, steps=20, **size):
    return [found([box(x, y, **size)]) for x, y in path(*corners, steps=steps)]


def clipped(frames, min_side=30):
    """As a detector sees them: cut at the frame's edges, and lost when little is left."""
    cut = (found(np.clip(each.boxes, 0, FRAME * 2)) for each in frames)
    return [each[(each.boxes[:, 2:] - each.boxes[:, :2]).min(axis=1) >= min_side] for each in cut]


def waiting(x, y, seed=0):
    jitter = np.random.default_rng(seed).uniform(-5, 5, (100, 2))
    return [found([box(x + dx, y + dy)]) for dx, dy in jitter]


def directions(frames, line=GATE, **options):
    return [event.direction for event in count(frames, line, **options)[1]]


def test_a_crossing_has_its_time_between_frames():
    counter, (event,) = count(drive((300, 105), (300, 305)), GATE)
    assert event.to_json() == {
        "type": "cross", "name": "gate", "track_id": 1, "label": "car", "time": 0.95,
        "direction": "forward",
    }  # fmt: skip
    assert counter.summary() == {
        "tracks": [{"track_id": 1, "label": "car", "start": 0, "end": 2}],
        "lines": {"gate": {"forward": {"car": 1}, "backward": {}}},
        "zones": {},
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_car_that_waits_on_the_line_counts_once_or_not_at_all(seed):
    arrives = drive((300, 100), (300, 200)) + waiting(300, 200, seed)
    assert directions(arrives + drive((300, 200), (300, 300))) == ["forward"]
    assert directions(arrives + drive((300, 200), (300, 100))) == []
    assert directions(waiting(300, 200, seed)) == []


def test_a_car_that_really_turns_back_counts_twice():
    assert directions(drive((300, 100), (300, 260), (300, 100))) == ["forward", "backward"]


def test_a_tall_box_crosses_though_it_never_clears_the_line():
    assert directions(drive((300, 160), (300, 210), width=120, height=380)) == ["forward"]


@pytest.mark.parametrize(
    ("line", "outside"),
    [("0,395,600,395", (300, 500)), ("600,4,0,4", (300, -100)), ("3,0,3,400", (-100, 200)),
     ("600,400,600,0", (700, 200))],
)  # fmt: skip
def test_a_line_at_the_frames_edge_is_crossed_both_ways(line, outside):
    line, size = Line.parse(f"door={line}"), {"width": 100, "height": 100}
    leaves = clipped(drive((300, 200), outside, steps=60, **size))
    assert directions(leaves, line, size=FRAME) == ["forward"]
    assert directions(leaves[::-1], line, size=FRAME) == ["backward"]


def test_walking_along_the_frames_edge_crosses_nothing():
    frames = clipped(drive((100, 250), (100, 370), (500, 370), width=50, height=120))
    assert directions(frames, Line.parse("door=0,390,600,390"), size=FRAME) == []


def test_a_line_ends_at_its_points():
    short = Line.parse("gate=200,200,400,200")
    assert directions(drive((450, 100), (450, 300)), short) == []
    around = drive((300, 100), (300, 300), (450, 300), (450, 100), (300, 100), (300, 300))
    assert directions(around, short) == ["forward", "forward"]


@pytest.mark.parametrize("degrees", range(0, 360, 30))
def test_forward_is_from_a_walkers_left_to_right_at_any_angle(degrees):
    ahead = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    right = np.array([-ahead[1], ahead[0]])  # facing along +x on a screen, +y is to the right
    line = Line("gate", [300 - 50 * ahead, 300 + 50 * ahead])
    frames = drive(300 - 100 * right, 300 + 100 * right)
    assert directions(frames, line) == ["forward"]
    assert directions(frames[::-1], line) == ["backward"]


def test_a_crossing_while_hidden_counts():
    frames = drive((300, 50), (300, 350), steps=30)
    frames[10:20] = [found([])] * 10
    assert directions(frames) == ["forward"]


def test_objects_that_appear_together_are_counted_apart():
    frames = [found([box(x, y) for x in (100, 300, 500)]) for y in range(160, 260, 10)]
    counter, _ = count([found([]), *frames], GATE)
    assert counter.crossings["gate"] == {"forward": {"car": 3}, "backward": {}}


def test_counts_and_visits_take_the_final_label():
    frames = [found([box(300, y)], 0.9, int(y < 330)) for y in range(150, 900, 10)]
    counter, events = count(frames, GATE, YARD)
    assert {event.label for event in events} == {"truck"}
    assert counter.objects == counter.crossings["gate"]["forward"] == {"car": 1}
    assert counter.summary()["zones"]["yard"]["visits"][0]["label"] == "car"


def test_a_visit_is_timed_from_edge_to_edge():
    counter, events = count(drive((105, 200), (505, 200), steps=40), YARD)
    assert [(each.type, each.time) for each in events] == [
        ("enter", pytest.approx(0.95)),
        ("exit", pytest.approx(2.95)),
    ]
    assert events[1].to_json()["duration"] == 2
    visit = {"track_id": 1, "label": "car", "start": 0.95, "end": 2.95}
    assert counter.summary()["zones"] == {"yard": {"visits": [visit]}}
    assert vars(counter.visits["yard"]) == pytest.approx({"count": 1, "seconds": 2, "longest": 2})


def test_a_fast_object_does_not_skip_a_thin_zone():
    strip = Zone.parse("strip=310,0,315,0,315,400,310,400")
    _, (entered, left) = count(drive((0, 200), (600, 200), steps=12), strip)
    assert (entered.time, left.time) == pytest.approx((0.62, 0.63))


def test_waiting_on_a_zones_edge_is_one_visit():
    assert count(waiting(200, 200), YARD)[0].visits["yard"].count == 1


def test_a_zone_lets_go_of_an_object_that_has_vanished():
    counter, car = Counter(zones=[YARD]), found([box(300, 200)], track_ids=[7])
    assert [event.type for event in counter.update(car, time=0)] == ["enter"]
    assert counter.update(found([]), time=0.5) == counter.update(car, time=2) == []
    assert counter.occupancy == {"yard": {"car": 1}}
    assert counter.summary()["zones"]["yard"]["visits"][0]["end"] == 2
    assert counter.update(found([]), time=3.5) == []
    assert counter.occupancy == {"yard": {}}
    (left,) = counter.update(found([]), time=5)
    assert (left.type, left.time, left.duration) == ("exit", 2, 2)
    assert counter.finish() == []


@pytest.mark.parametrize("seed", range(5))
def test_a_random_walks_events_alternate_and_add_up(seed):
    walk = np.cumsum(np.random.default_rng(seed).normal(0, 15, (400, 2)), axis=0)
    walk += (300, 100)
    walk[-1, 1] = 320
    counter, events = Counter([Line("gate", [(-9e3, 200), (9e3, 200)])], [YARD]), []
    for index, (x, y) in enumerate(walk):
        events += counter.update(found([box(x, y)], track_ids=[1]), time=index)
    events += counter.finish()
    crossings = [event.direction for event in events if event.type == "cross"]
    assert crossings == ["forward", "backward"] * (len(crossings) // 2) + ["forward"]
    visits = json.loads(json.dumps(counter.summary()))["zones"]["yard"]["visits"]
    assert [each.type for each in events if each.name == "yard"] == ["enter", "exit"] * len(visits)
    times = [visit[key] for visit in visits for key in ("start", "end")]
    assert times == sorted(times)


def test_memory_stays_flat_and_the_summary_whole():
    counter = Counter([GATE], [YARD])

    def run(first, last):
        for time in range(first, last):
            boxes = [box(300, 50 + 300 * (time % 2))] * 10
            counter.update(found(boxes, track_ids=np.arange(10) + time // 2 * 10), time=time)

    run(0, 100)
    tracemalloc.start()
    run(100, 300)
    grown, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert grown < 100_000  # as dicts, these 2,000 records would take 500,000
    summary = counter.summary()
    assert [each["track_id"] for each in summary["tracks"]] == list(range(1500))
    assert len(summary["zones"]["yard"]["visits"]) == 1500
    assert summary["lines"]["gate"]["forward"] == {"car": 1500}


def test_mistakes_are_named():
    with pytest.raises(LookonceError, match="two lines are named 'gate'"):
        Counter([GATE, GATE])
    with pytest.raises(LookonceError, match="`lines=` must hold Line objects"):
        Counter([YARD])
    with pytest.raises(LookonceError, match="outside the 320×240 frame"):
        Counter([GATE], size=(320, 240))
    with pytest.raises(LookonceError, match="no track_ids"):
        Counter().update(found([box(1, 1)]), time=0)
    with pytest.raises(LookonceError, match="share a track id"):
        Counter().update(found([box(1, 1), box(99, 99)], track_ids=[-1, -1]), time=0)
    with pytest.raises(LookonceError, match="keeps no summary"):
        Counter(history=False).summary()


@pytest.mark.real_data
def test_the_example_in_the_docs_counts_two_cars_each_way(data):
    page = (Path(__file__).parents[2] / "docs/tracking.md").read_text("utf-8")
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    names = {}
    exec(example.replace('"cars.mp4"', repr(str(data / "videos/car-detection.mp4"))), names)
    assert names["counter"].crossings == {"gate": {"forward": {"car": 2}, "backward": {"car": 2}}}
