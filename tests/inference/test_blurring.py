import numpy as np
import pytest

import lookonce
from lookonce import Detections, Frame
from lookonce.inference.blurring import HOLD_SECONDS
from toys import tile_graph, tile_picture
from traffic import SIZE, square_graph

NOISE = np.random.default_rng(0).integers(96, 160, (SIZE[1], SIZE[0], 1), np.uint8).repeat(3, 2)


def test_a_box_and_its_margin_lose_their_detail_and_the_rest_is_untouched():
    found = Detections([[100, 50, 200, 150], [0, 0, 3, 3]], [0.9, 0.9], [0, 0], ("cat",))
    blurred = np.asarray(lookonce.blur(NOISE, found))
    outside = np.ones(NOISE.shape[:2], bool)
    outside[45:155, 95:205] = outside[:4, :4] = False
    assert (blurred[outside] == NOISE[outside]).all()
    assert blurred[45:155, 95:205].std() < 2 and blurred[:4, :4].std() == 0
    assert (np.asarray(lookonce.blur(NOISE, found[:0])) == NOISE).all()


def test_a_detectors_cap_and_threshold_do_not_limit_what_is_blurred(tile_model):
    pixels = tile_picture({(0, 0): 0, (2, 2): 1})
    blurred = lookonce.blur(pixels, lookonce.load(tile_model, conf=1, max_detections=1))
    assert blurred == lookonce.blur(pixels, lookonce.load(tile_model)(pixels))
    assert (np.asarray(blurred) != pixels).any()


@pytest.mark.parametrize("calibrated", [False, True])
def test_calibrated_scores_are_followed_further_down(tmp_path, calibrated):
    (tmp_path / "model.onnx").write_bytes(tile_graph(calibrated=calibrated))
    pixels = tile_picture({})
    pixels[:24, :32] = 51, 0, 0  # it scores 0.2, and the threshold is 0.6
    assert (
        np.asarray(lookonce.blur(pixels, lookonce.load(tmp_path))) != pixels
    ).any() == calibrated


@pytest.mark.parametrize(("speed", "step"), [(0, 0.04), (8, 0.04), (-8, 0.1), (8, 1.0)])
def test_an_object_that_is_missed_stays_covered_as_it_moves_and_is_then_let_go(
    tmp_path, speed, step
):
    (tmp_path / "model.onnx").write_bytes(square_graph())
    held = max(2, int(HOLD_SECONDS / step - 0.01))
    frames, places = [], []
    for index in range(3 + held + 2):
        pixels, left = NOISE.copy(), (200 if speed < 0 else 20) + speed * index
        places.append(np.s_[60:90, left : left + 30])
        if index < 3:
            pixels[places[-1]] = 255, 0, 0
        frames.append(Frame(pixels, index, index * step))
    blurred = list(lookonce.blur_frames(frames, lookonce.load(tmp_path, threads=1)))
    for frame, place in list(zip(blurred, places, strict=True))[3 : 3 + held]:
        assert not len(frame.detections)
        assert frame.pixels[place].std(axis=0).max() < 5 < NOISE[place].std(axis=0).min()
    assert (blurred[-1].pixels == NOISE).all()
