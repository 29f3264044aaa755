"""The v1 layers, which OpenCV lacks, against loops written from Darknet's description."""

import struct

import numpy as np
import pytest

from darknet_toys import DETECTION, cfg_text, random_images, resized, write_model
from lookonce.importers.darknet.cfg import read_cfg
from lookonce.importers.opening import open_model


def patches(x, size, step, pad):
    """(rows, columns, channels·size·size): the inputs of each place."""
    x = np.pad(x, ((0, 0), (pad, pad), (pad, pad)))
    tops, lefts = (range(0, side - size + 1, step) for side in x.shape[1:])
    return np.array([[x[:, t : t + size, u : u + size].ravel() for u in lefts] for t in tops])


def forward(weights, image):
    """The numbers that reach [detection], and its options."""
    with weights.open("rb") as file:
        file.seek(20)

        def take(*shape):
            return np.fromfile(file, "<f4", np.prod(shape)).reshape(shape)

        x = image
        for section in read_cfg(weights.with_suffix(".cfg"))[1:]:
            given = {key: option.value for key, option in section.options.items()}
            keys = ("filters", "size", "stride", "pad", "output", "batch_normalize")
            filters, size, step, pad, outputs, normalised = (int(given.get(k, 0)) for k in keys)
            if section.kind == "convolutional":
                bias, statistics = take(filters, 1, 1), take(3 * normalised, filters, 1, 1)
                inputs = patches(x, size, step, size // 2 * pad)
                x = (inputs @ take(filters, inputs.shape[2]).T).transpose(2, 0, 1)
            elif section.kind == "local":
                inputs = patches(x, size, step, pad)
                bias = take(filters, *inputs.shape[:2])
                x = np.zeros_like(bias)
                for row, column in np.ndindex(inputs.shape[:2]):
                    x[:, row, column] = take(filters, inputs.shape[2]) @ inputs[row, column]
            elif section.kind == "connected":
                bias = take(outputs)
                x = take(outputs, x.size) @ x.ravel()
                statistics = take(3 * normalised, outputs)
            elif section.kind == "maxpool":
                x = x.reshape(len(x), x.shape[1] // 2, 2, -1, 2).max(axis=(2, 4))
            if normalised:
                scale, mean, variance = statistics
                x = (x - mean) / np.sqrt(variance + 1e-5) * scale
            if "activation" in given:
                x = x + bias
                x = np.maximum(x, 0.1 * x) if given["activation"] == "leaky" else x
        assert not file.read()
    return x, given


def check(weights, width, height):
    images = random_images(width, height)
    numbers, given = forward(weights, images[0])
    side, count, classes, rooted, softmax = (
        int(given[key]) for key in ("side", "num", "classes", "sqrt", "softmax")
    )
    model = open_model(weights, threads=1)
    boxes, scores, objectness, head = model.run(images, ["boxes", "scores", "objectness", "head_0"])
    assert head.shape == (side, side, 5 * count + classes)
    assert scores.max() > 0.01

    def same(ours, theirs):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)

    for index, (row, column, box) in enumerate(np.ndindex(side, side, count)):
        chances = numbers[(row * side + column) * classes :][:classes]
        confidence = numbers[side * side * classes + index]
        x, y, w, h = numbers[side * side * (classes + count) + 4 * index :][:4]
        same(head[row, column, 5 * box : 5 * box + 5], [confidence, x, y, w, h])
        same(head[row, column, 5 * count :], chances)

        x, y, w, h = (x + column) / side, (y + row) / side, w ** (1 + rooted), h ** (1 + rooted)
        same(boxes[index] / ((width, height) * 2), [x - w / 2, y - h / 2, x + w / 2, y + h / 2])
        chances = np.exp(chances) / np.exp(chances).sum() if softmax else chances
        same(scores[index], np.clip(confidence * chances, 0, 1))
        same(objectness[index], np.clip(confidence, 0, 1))


@pytest.mark.parametrize("options", ["sqrt=1\nsoftmax=0", "sqrt=0\nsoftmax=1"])
def test_local_connected_and_detection(options, tmp_path):
    check(write_model(tmp_path, DETECTION.replace("sqrt=1\nsoftmax=0", options)), 64, 48)


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["yolov1", "yolov1-tiny"])
def test_published_cfgs_with_random_weights(name, data, tmp_path):
    text = resized((data / "darknet/cfg" / f"{name}.cfg").read_text(), 128, 128)
    weights = write_model(tmp_path, text)
    check(weights, 128, 128)
    weights.unlink()  # up to 290 MB


def test_the_oldest_files_hold_connected_weights_transposed(tmp_path):
    text = """[net] width=1 height=1 channels=3 [connected] output=6 activation=linear
        [detection] side=1 coords=4"""
    weights = write_model(tmp_path, cfg_text(text))
    kernel, bias = np.arange(18, dtype="<f4").reshape(3, 6), np.ones(6, "<f4")
    rates = struct.pack("<3fi", 0.001, 0.9, 0.0005, 64)
    weights.write_bytes(rates + bias.tobytes() + kernel.tobytes())
    green = np.float32([0, 1, 0]).reshape(1, 3, 1, 1)
    (head,) = open_model(weights).run(green, ["head_0"])
    assert head.ravel().tolist() == [8, 9, 10, 11, 12, 7]  # the box, and then the class
