from pathlib import Path

import numpy as np

from lookonce.labelling.splitting import Shot, split
from lookonce.labelling.variety import VariedFrames, thumbnail


def test_a_small_object_is_news_and_exposure_is_not():
    view = np.random.default_rng(0).integers(60, 140, (1080, 1920, 3), np.uint8)
    varied = VariedFrames()
    varied.add(thumbnail(view), "empty")
    assert not varied.is_new(thumbnail(view + 20))
    view[500:553, 900:923] = 230
    assert varied.is_new(thumbnail(view))


def test_thinning_keeps_one_of_each_cluster_in_order():
    random, varied = np.random.default_rng(0), VariedFrames()
    scenes = random.integers(-100, 100, (4, 64 * 64))
    for scene in [0] * 9 + [1] + [2] * 5 + [0, 3]:
        varied.add((scenes[scene] + random.integers(-9, 9, 64 * 64)).astype(np.int16), scene)
    assert len(varied.thin(4)) == 13
    assert varied.items == [0, 1, 2, 3]


def test_two_seconds_part_train_from_val():
    splits = split([[Shot(Path(str(half)), half / 2) for half in range(100)]])
    assert [int(path.name) for path in splits["val"]] == list(range(85, 100))
    assert [int(path.name) for path in splits["train"]] == list(range(82))


def test_short_clips_are_never_cut():
    splits = split([[Shot(Path(f"{clip}/{i}"), i) for i in range(3)] for clip in range(20)])
    train, val = ({path.parent for path in splits[name]} for name in ("train", "val"))
    assert (len(train), len(val), train & val) == (17, 3, set())
