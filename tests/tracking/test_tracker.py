import numpy as np
import pytest

from lookonce import Detections, LookonceError, Tracker
from scenes import box, found, path, track


def ids(results):
    return {track_id for each in results for track_id in each.track_ids.tolist()}


def test_results_are_the_detections_own_rows_in_their_order():
    boxes = np.array([box(100, 100), box(300, 100), box(500, 100)])
    first, second = track([found(boxes), found(boxes[::-1] + 2, [0.7, 0.8, 0.9])])
    assert first.track_ids.tolist() == [1, 2, 3]
    assert second.track_ids.tolist() == [3, 2, 1]
    assert np.array_equal(second.boxes, boxes[::-1] + 2)
    assert second.scores.tolist() == pytest.approx([0.7, 0.8, 0.9])


def test_frames_with_nothing_in_them():
    results = track([Detections.empty(), found([box(50, 50)]), found([box(50, 50)]), found([])])
    assert [each.track_ids.tolist() for each in results] == [[], [], [1], []]


def test_unconfirmed_tracks_are_not_reported_so_share_no_id():
    pair = found([box(100, 100), box(400, 300)])
    blip = found([box(900, 700)], 0.99)
    results = track([found([]), blip, found([]), pair, pair])
    assert [each.track_ids.tolist() for each in results] == [[], [], [], [], [1, 2]]


def test_weak_boxes_carry_a_track_on_but_start_none():
    scores = [0.9] * 5 + [0.25] * 40
    results = track([found([box(100 + 5 * i, 100), box(400, 400)], [score, 0.45])
                     for i, score in enumerate(scores)])  # fmt: skip
    assert [each.track_ids.tolist() for each in results] == [[1]] * 45


@pytest.mark.parametrize(("conf", "score"), [(0.5, 0.55), (0.1, 0.15), (0, 0.01), (0.9, 1)])
def test_thresholds_follow_the_models(conf, score):
    tracker = Tracker(conf)
    assert tracker.low_conf <= conf
    assert ids(track([found([box(100, 100)], score)] * 10, tracker=tracker)) == {1}


@pytest.mark.parametrize("fps", [5, 30])
@pytest.mark.parametrize(("hidden", "expected"), [(2, {1}), (3, {1, 2})])
def test_an_id_lasts_through_occlusion_up_to_max_age(fps, hidden, expected):
    times = np.arange(6 * fps) / fps
    frames = [found([] if 1 < t < 1 + hidden else [box(100 * t, 100)]) for t in times]
    assert ids(track(frames, fps)) == expected


def test_a_newcomer_far_from_a_lost_object_gets_its_own_id():
    frames = [found([box(100, 100)])] * 10 + [found([])] * 5 + [found([box(500, 300)])] * 10
    assert ids(track(frames)) == {1, 2}


@pytest.mark.parametrize(("class_id", "expected"), [(2, {1}), (0, {1, 2})])
def test_a_leg_in_a_doorway_is_not_a_new_person(class_id, expected):
    walking = [found([box(560 + 11 * i, 210, 170, 350)], 0.95, 2) for i in range(12)]
    leg = [found([[696, 248, 768, 430]], 0.75, class_id)] * 3
    assert ids(track(walking + leg)) == expected


def test_a_leg_that_lingers_after_a_quick_exit_is_not_a_new_person():
    lefts = [432, 499, 532, 556, 580, 610, 662, 667, 683, 683, 689]
    tops = [23, 19, 8, 8, 21, 3, 61, 76, 178, 238, 243]
    rights = [665, 703, 732, 757, 767, 766, 767, 768, 768, 768, 768]
    bottoms = [396, 395, 399, 392, 387, 388, 378, 379, 372, 368, 367]
    scores = [0.99, 1, 1, 1, 0.98, 0.87, 0.49, 0.61, 0.76, 0.68, 0.75]
    rows = zip(lefts, tops, rights, bottoms, scores, strict=True)
    assert ids(track([found([corners], score) for *corners, score in rows])) == {1}


@pytest.mark.parametrize(("conf", "low_conf"), [(0, 0), (0.15, 0.1), (0.4, 0.2), (0.9, 0.2)])
def test_the_lower_threshold(conf, low_conf):
    assert Tracker(conf).low_conf == pytest.approx(low_conf)


def test_a_flickering_class_keeps_its_id_and_is_outvoted():
    classes = [1, 0, 0, 0, 0, 1, 1, 1, 0, 0]
    results = track([found([box(100 + 9 * i, 100)], 0.9, each) for i, each in enumerate(classes)])
    assert ids(results) == {1}
    assert [each.labels for each in results[2:]] == [["car"]] * 8


def test_one_object_reported_in_two_classes_is_one_track():
    twins = [found([box(100 + i, 100), box(101 + i, 101)], [0.8, 0.7], [0, 1]) for i in range(9)]
    assert ids(track(twins)) == {1}


def test_a_rider_and_a_vehicle_are_two_tracks():
    vehicle, rider = box(100, 100, 60, 60), box(100, 85, 50, 70)
    results = track([found([vehicle])] * 3 + [found([vehicle, rider], 0.9, [0, 2])] * 3)
    assert results[-1].labels == ["car", "person"]


def test_objects_that_pass_each_other_keep_their_ids():
    results = track([found([box(10 * i, 100), box(400 - 10 * i, 104)]) for i in range(41)])
    assert {tuple(each.track_ids) for each in results} == {(1, 2)}


@pytest.mark.parametrize("seed", range(5))
def test_uneven_times_do_no_harm(seed):
    times = np.cumsum(np.random.default_rng(seed).choice([0.03, 0.04, 0.2, 0.7], 40))
    tracker = Tracker()
    times[:3] = times[2] - np.array([0.08, 0.04, 0])
    for time in times:
        convoy = found([box(240 * time + gap, 100) for gap in (0, 130, 260, 390)])
        assert tracker.update(convoy, time=time).track_ids.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("fps", "step"), [(25, 70), (5, 90), (2, 120)])
def test_an_object_that_moves_more_than_its_length_a_frame(fps, step):
    results = track([found([box(step * i, 100)]) for i in range(12)], fps)
    assert [each.track_ids.tolist() for each in results] == [[1]] * 12


@pytest.mark.parametrize(("fps", "steps"), [(30, 45), (10, 20), (5, 15)])
def test_sudden_turns_and_stops(fps, steps):
    corners = (0, 0), (300, 0), (0, 0), (0, 0), (0, 200), (250, 100)
    assert ids(track([found([box(x, y)]) for x, y in path(*corners, steps=steps)], fps)) == {1}


def test_a_jolt_of_the_camera_moves_hidden_objects_too():
    places = np.array([(100, 100), (300, 150), (500, 90), (700, 200), (200, 300), (245, 300)])

    def view(shift, count):
        return found([box(x + shift, y, 40, 80) for x, y in places[:count]])

    results = track([view(0, 6)] * 10 + [view(45, 4)] * 2 + [view(45, 5)], fps=25)
    assert results[-1].track_ids.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("seconds", [1, 10, 600])
def test_a_still_object_keeps_its_id_at_any_steady_pace(seconds):
    assert ids(track([found([box(100 + i % 2, 100)]) for i in range(6)], 1 / seconds)) == {1}


def test_an_outage_ends_tracks():
    tracker, parked = Tracker(), found([box(100, 100)])
    results = [tracker.update(parked, time=time) for time in (0, 0.1, 0.2, 60, 60.1)]
    assert results[-1].track_ids.tolist() == [2]


def test_scale_and_the_clocks_origin_do_not_matter():
    rng = np.random.default_rng(0)
    places, speeds = rng.uniform(0, 500, (12, 2)), rng.normal(0, 4, (12, 2))
    small, large = Tracker(), Tracker()
    for index in range(60):
        seen = (places + index * speeds + rng.normal(0, 2, (12, 2)))[rng.random(12) > 0.2]
        boxes = np.array([box(x, y) for x, y in seen])
        expected = small.update(found(boxes), time=index / 8).track_ids
        assert len(set(expected)) == len(expected)
        assert np.array_equal(large.update(found(boxes * 8), 2**31 + index / 8).track_ids, expected)


@pytest.mark.filterwarnings("error")
def test_boxes_with_no_area_or_no_value_are_left_out():
    boxes = [box(100, 100), [5, 5, 5, 9], [9, 9, 1, 1], [np.nan] * 4, [0, 0, np.inf, 9]]
    assert [len(each) for each in track([found(boxes, 1.0)] * 3)] == [1, 1, 1]


def test_mistakes_are_named():
    tracker = Tracker()
    tracker.update(found([box(100, 100)]), time=5)
    with pytest.raises(LookonceError, match="`time=` went back from 5"):
        tracker.update(found([]), time=4)
    with pytest.raises(LookonceError, match="`time=` is nan"):
        tracker.update(found([]), time=float("nan"))
    with pytest.raises(LookonceError, match="classes have changed"):
        tracker.update(Detections([box(1, 1)], [0.9], [0], ("cat",)), time=6)
    with pytest.raises(LookonceError, match="`conf=` is 50"):
        Tracker(50)
    with pytest.raises(LookonceError, match="`max_age=` is -1"):
        Tracker(max_age=-1)
    with pytest.raises(LookonceError, match="a score for each of 3 classes"):
        Tracker(class_conf=[0.5]).update(found([box(1, 1)]), time=0)
    assert tracker.update(found([box(100, 100)]), time=5).track_ids.tolist() == [1]
