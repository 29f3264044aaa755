import numpy as np
import pytest

from lookonce.metrics.calibration import Calibration, fit_calibration, reliability
from lookonce.metrics.voc import Curve, pooled


def detections(count, slope, offset, seed=0):
    """Raw scores, each right with the chance that Platt's map gives it."""
    random = np.random.default_rng(seed)
    scores = np.sort(random.uniform(0.05, 0.9, count))[::-1]
    chances = 1 / (1 + np.exp(-slope * np.log(scores / (1 - scores)) - offset))
    return Curve(scores, random.random(count) < chances, count)


def test_the_map_that_made_the_data_is_found_and_holds_on_new_data():
    calibration = fit_calibration([detections(9000, 2, 1.5), detections(9000, 2, 0.5, 1)])
    assert calibration.slope == pytest.approx(2, abs=0.1)
    assert calibration.offsets == pytest.approx((1.5, 0.5), abs=0.1)
    unseen = [detections(9000, 2, 1.5, 2), detections(9000, 2, 0.5, 3)]
    assert reliability(pooled(unseen)).error > 0.15
    assert reliability(pooled(calibration.applied(unseen))).error < 0.02


def test_a_class_with_little_data_gets_the_shared_map():
    unlucky = Curve(np.array([0.8, 0.7]), np.array([False, False]), 2)
    common = [detections(2000, 2, 1, seed) for seed in range(8)]
    *_, rare, absent = fit_calibration([*common, unlucky, detections(0, 1, 0)]).offsets
    assert 0.6 < rare < absent == pytest.approx(1, abs=0.15)


def test_with_no_data_scores_stay_as_they_are():
    calibration = fit_calibration([detections(0, 1, 0)])
    assert (calibration.slope, calibration.offsets) == (1, (0,))


@pytest.mark.parametrize("hits", [[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0], [0, 0, 1, 1]])
@pytest.mark.parametrize("times", [1, 500])
def test_any_data_gives_a_finite_map_that_keeps_the_order(hits, times):
    curve = Curve(np.repeat([1, 0.6, 0.3, 0.1], times), np.repeat(hits, times).astype(bool), 4)
    scores = fit_calibration([curve]).applied([curve])[0].scores[::times]
    assert (np.diff(scores) < 0).all() and scores[-1] >= 0


def test_the_error_has_its_worked_value():
    curve = Curve(np.array([1, 0.9, 0.36, 0.32, 0.31, 0.2]), np.array([1, 0, 1, 0, 0, 1], bool), 9)
    bins = reliability(curve)
    assert (bins.edges.tolist(), bins.counts.tolist()) == ([0.2, 0.3, 0.9], [1, 3, 2])
    assert bins.error == pytest.approx((2 * 0.45 + 3 * (1 / 3 - 0.33)) / 5)
    assert reliability(Curve(curve.scores[-1:], curve.hits[-1:], 1)).error is None


def test_a_steep_map_keeps_faint_detections_above_the_scoring_threshold():
    faint = Curve(np.array([0.5, 0.05]), np.array([True, False]), 1)
    scores = Calibration(4.0, (2.0,)).applied([faint])[0].scores
    # 4 × logit(0.05) + 2 is -9.778, which is 5.778 under the tail's start; a quarter of that holds.
    assert scores.tolist() == pytest.approx([1 / (1 + np.exp(-2)), 1 / (1 + np.exp(5.4444))], 1e-3)
