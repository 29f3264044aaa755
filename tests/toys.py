"""A model whose answers are known without training, and pictures and datasets for tests."""

import numpy as np
import onnx.parser
from onnx import numpy_helper
from PIL import Image, ImageDraw

from lookonce.importers.opening import from_graph
from lookonce.runtime.description import Description, Head
from lookonce.runtime.model import with_description

TILE = 16
COLOURS = ("red", "green", "blue")
SHAPES = ("disc", "square", "triangle")


def tile_graph(classes=COLOURS, tiles=4, **description):
    """A model that cuts its input into tiles, and finds each that is pure red, green or blue.

    A tile's box is the tile. Its score for a channel is that channel's mean less the other two's.
    """
    side, count = tiles * TILE, tiles * tiles
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        tiles (float[1, 3, {side}, {side}] images) => (
            float[1, {count}, 4] boxes, float[1, {count}, 3] scores,
            float[1, {tiles}, {tiles}, 3] head_0
        ) {{
            means = AveragePool <kernel_shape = {[TILE] * 2}, strides = {[TILE] * 2}> (images)
            cells = Transpose <perm = [0, 2, 3, 1]> (means)
            head_0 = MatMul (cells, contrast)
            flat = Reshape (head_0, shape)
            scores = Relu (flat)
            boxes = Identity (corners)
        }}""")
    corners = [[x, y, x + 1, y + 1] for y in range(tiles) for x in range(tiles)]
    constants = {
        "contrast": 2 * np.eye(3, dtype=np.float32) - 1,
        "shape": np.array([1, count, 3], np.int64),
        "corners": np.array([corners], np.float32) * TILE,
    }
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    description = {"confidence": 0.6, "heads": (Head(TILE, 1, ()),), **description}
    described = Description("tiles", tuple(classes), (side, side), **description)
    return with_description(model.SerializeToString(), described)


def free_model(fit="area", **description):
    """Takes any multiple of 16. Each tile scores its mean colour, with a box three tiles wide."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        free (float[N, 3, H, W] images) => (float[N, K, 4] boxes, float[N, K, 3] scores) {
            means = AveragePool <kernel_shape = [16, 16], strides = [16, 16]> (images)
            flat = Reshape (means, by_channel)
            scores = Transpose <perm = [0, 2, 1]> (flat)
            grid = Shape <start = 2> (means)
            ones = ConstantOfShape <value = float[1] {1}> (grid)
            places = NonZero (ones)
            as_floats = Cast <to = 1> (places)
            rows = Transpose (as_floats)
            origins = MatMul (rows, to_pixels)
            corners = Add (origins, reach)
            batch = Shape <end = 1> (images)
            repeats = Concat <axis = 0> (batch, same)
            boxes = Expand (corners, repeats)
        }""")
    constants = {
        "by_channel": np.array([0, 3, -1]),
        "same": np.array([1, 1]),
        "to_pixels": np.array([[0, 16, 0, 16], [16, 0, 16, 0]], np.float32),
        "reach": np.array([[[-16, -16, 32, 32]]], np.float32),
    }
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    described = Description(
        "free", COLOURS, (96, 96), fit, 16, confidence=0.4, iou=0.5, **description
    )
    return from_graph(with_description(model.SerializeToString(), described), "free", 1)


def tile_picture(lit, width=128, height=96, tiles=4):
    """A grey RGB array in which each (row, column) of `lit` is filled with its channel."""
    pixels = np.full((height, width, 3), 128, np.uint8)
    across, down = width // tiles, height // tiles
    for (row, column), channel in lit.items():
        block = pixels[row * down : (row + 1) * down, column * across : (column + 1) * across]
        block[:] = 255 * np.eye(3, dtype=np.uint8)[channel]
    return pixels


def voc_xml(objects, size=(0, 0)):
    """VOC's XML for (name, corner box) pairs."""
    rows = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, (x1, y1, x2, y2) in objects
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{stated}{rows}</annotation>"


def write_voc(root, splits):
    """Write a VOC dataset from {split: [(PIL image, [(name, corner box)])]}."""
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / folder).mkdir(parents=True)
    for split, scenes in splits.items():
        stems = [f"{split}{index}" for index in range(len(scenes))]
        (root / "ImageSets/Main" / f"{split}.txt").write_text("\n".join(stems))
        for stem, (image, objects) in zip(stems, scenes, strict=True):
            image.save(root / "JPEGImages" / f"{stem}.png")
            (root / "Annotations" / f"{stem}.xml").write_text(voc_xml(objects, image.size))
    return root


def shape_scene(random, size=(128, 96)):
    """A picture of one or two shapes in random colours, with their labels."""
    image = Image.fromarray(random.integers(0, 70, (size[1], size[0], 3), np.uint8))
    pen, objects, half = ImageDraw.Draw(image), [], size[0] // 2
    for place in random.permutation(2)[: random.integers(1, 3)]:
        side = int(random.integers(28, 56))
        x = int(place * half + random.integers(0, half - side))
        y = int(random.integers(0, size[1] - side))
        name, colour = SHAPES[random.integers(3)], tuple(random.integers(130, 256, 3).tolist())
        right, bottom = x + side - 1, y + side - 1
        if name == "triangle":
            pen.polygon([(x, bottom), (right, bottom), (x + side // 2, y)], colour)
        else:
            (pen.ellipse if name == "disc" else pen.rectangle)((x, y, right, bottom), colour)
        objects.append((name, (x, y, x + side, y + side)))
    return image, objects


def write_shapes(root, seed=0, **counts):
    """A VOC dataset of generated shapes, such as `write_shapes(root, train=64, val=16)`."""
    random = np.random.default_rng(seed)
    return write_voc(root, {k: [shape_scene(random) for _ in range(n)] for k, n in counts.items()})
