import itertools
import threading

import numpy as np
import pytest
from PIL import Image, ImageSequence

import lookonce
from lookonce.errors import ImageError
from toys import free_model, tile_picture

PICTURES = [tile_picture({(i % 4, 0): i % 3}) for i in range(12)]
CLASS_IDS = [[i % 3] for i in range(12)]


@pytest.fixture(scope="module")
def detector(tile_model):
    return lookonce.load(tile_model, threads=3)


def class_ids(results):
    return [result.detections.class_ids.tolist() for result in results]


def test_a_folder_in_order_with_a_bad_file_as_a_result(detector, tmp_path):
    for index, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(tmp_path / f"{index:02}.png")
    (tmp_path / "05.png").write_bytes(b"no picture")
    results = list(detector.stream(tmp_path))
    assert [result.source for result in results] == sorted(tmp_path.iterdir())
    assert class_ids(results) == [*CLASS_IDS[:5], [], *CLASS_IDS[6:]]
    assert isinstance(results[5].error, ImageError) and "05.png" in results[5].to_json()["error"]
    assert (results[0].size, results[0].error) == ((128, 96), None)


def test_a_list_of_anything(detector, tmp_path):
    Image.fromarray(PICTURES[1]).save(path := tmp_path / "a [1].png")
    (tmp_path / "empty").mkdir()
    good = [str(path), path.read_bytes(), Image.open(path), PICTURES[1], tmp_path]
    bad = [tmp_path / "absent.png", tmp_path / "empty", None, np.zeros(3)]
    results = list(detector.stream(bad + good))
    assert [bool(result.error) for result in results] == [True] * 4 + [False] * 5
    assert class_ids(results[4:]) == [[1]] * 5 and results[4].source == str(path)
    assert [class_ids(detector.stream(each)) for each in good] == [[[1]]] * 5
    assert class_ids(detector.stream(np.stack(PICTURES))) == CLASS_IDS


def test_an_endless_source_is_read_only_a_little_ahead(detector):
    count, threads = itertools.count(), threading.active_count()
    results = detector.stream(PICTURES[next(count) % 12] for _ in itertools.repeat(None))
    assert class_ids(itertools.islice(results, 12)) == CLASS_IDS
    results.close()
    assert next(count) <= 12 + 3 * 3 and threading.active_count() <= threads


def test_a_source_may_use_one_buffer_for_every_frame(detector, tmp_path):
    def camera():
        buffer = np.empty_like(PICTURES[0])
        for picture in PICTURES:
            buffer[:] = picture
            yield buffer

    assert class_ids(detector.stream(camera())) == CLASS_IDS
    first, *rest = map(Image.fromarray, PICTURES)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    with Image.open(tmp_path / "a.gif") as gif:
        assert class_ids(detector.stream(ImageSequence.Iterator(gif))) == CLASS_IDS


@pytest.mark.parametrize("batch", [1, 5])
def test_batches_hold_one_shape_and_a_failing_source_loses_no_result(monkeypatch, batch):
    detector, batches = lookonce.Detector(free_model()), []
    pictures = [each if i % 3 else each.transpose(1, 0, 2) for i, each in enumerate(PICTURES)]
    expected = [detector(picture).to_json() for picture in pictures]
    run = detector.model.run_batch
    monkeypatch.setattr(detector.model, "batch_size", lambda size: batch)
    monkeypatch.setattr(detector.model, "run_batch", lambda x: batches.append(len(x)) or run(x))

    def source():
        yield from [*pictures, b"no picture"]
        raise OSError("unplugged")

    results = []
    with pytest.raises(OSError, match="unplugged"):
        results.extend(detector.stream(source()))
    assert [result.detections.to_json() for result in results] == [*expected, []]
    assert sorted(batches) == ([1] * 12 if batch == 1 else [2, 2, 2, 3, 3])


def test_pixels_are_whole_and_change_no_answer(detector, tmp_path):
    Image.fromarray(tile_picture({(1, 2): 2}, 1204, 804)).save(tmp_path / "large.jpg")
    (plain,), (full,) = detector.stream(tmp_path), detector.stream(tmp_path, pixels=True)
    assert (plain.pixels, full.pixels.shape) == (None, (804, 1204, 3))
    assert plain.to_json() == full.to_json()
