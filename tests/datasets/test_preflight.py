from pathlib import Path

from labelsets import CAT, DOG, lay_out, sample_of
from lookonce.datasets import classes_without_boxes, images_in_both, warn_before_training


def samples(root, files):
    return [sample_of([CAT[1]], path=lay_out(root, {n: c}) / n) for n, c in files.items()]


def test_a_class_of_only_crowds_has_no_boxes():
    sample = sample_of([CAT[1], DOG[1]], [0, 2], crowd=[1])
    assert classes_without_boxes(["cat", "cow", "dog"], [sample]) == ["cow", "dog"]


def test_images_are_compared_by_content_and_opened_only_if_sizes_agree(tmp_path, monkeypatch):
    body = bytes(20_000)
    train = samples(tmp_path, {"a": b"1" + body, "b": b"2" + body, "long": body * 2})
    val = samples(tmp_path, {"copy": b"2" + body, "near": b"3" + body, "short": b"1"})
    val.append(sample_of([], path=tmp_path / "deleted"))
    opened, real = set(), Path.open
    monkeypatch.setattr(Path, "open", lambda path, mode: opened.add(path.name) or real(path, mode))
    assert images_in_both(train, val) == [(tmp_path / "b", tmp_path / "copy")]
    assert opened == {"a", "b", "copy", "near"}


def test_what_is_said_before_training(tmp_path, caplog):
    train, val = samples(tmp_path, {"a": b"1"}), samples(tmp_path, {"b": b"1", "c": b"2"})
    warn_before_training(["cat"], train, val[1:])
    assert caplog.messages == []
    warn_before_training(["cat", "dog"], [*train, sample_of([CAT[1]], crowd=[0])], val)
    absent, shared, crowds = caplog.messages
    assert "no boxes of dog" in absent
    assert f"1 of 2, such as {tmp_path / 'b'}, the same image as {tmp_path / 'a'}" in shared
    assert "crowds" in crowds and "1 of 2" in crowds
