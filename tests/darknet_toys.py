"""Small cfgs that use every Darknet section, and seeded weights for any cfg."""

import math
import re
import struct

import numpy as np

from lookonce.importers.darknet.network import read_network


def cfg_text(sections):
    """A cfg from one line a section, with spaces between its options."""
    return "\n".join(sections.split()) + "\n"


ANCHORS = "anchors=6,9,14,10,20,30,40,24 num=4 classes=3"
YOLO = cfg_text(f"""
    [net] width=64 height=48 channels=3 batch=64 policy=steps mosaic=1
    [convolutional] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=leaky
    [convolutional] batch_normalize=1 filters=8 groups=8 size=5 pad=1 activation=mish
    [dropout] probability=.15
    [shortcut] from=-3 activation=linear
    [route] layers=-1 groups=2 group_id=1
    [convolutional] filters=12 groups=2 size=3 padding=1 activation=swish
    [route] layers=-1,0
    [maxpool] size=2 stride=2
    [convolutional] batch_normalize=1 filters=8 size=1 pad=1 activation=relu
    [maxpool] size=3 stride=2
    [maxpool] size=2 stride=1
    [maxpool] size=5 stride=1
    [route] layers=-1,-2,-3
    [convolutional] filters=16 size=1 activation=linear
    [yolo] mask=2,3 {ANCHORS} scale_x_y=1.2 nms_kind=diounms ignore_thresh=.7
    [route] layers=-3
    [upsample] stride=2
    [route] layers=-1,8
    [convolutional] filters=24 size=3 pad=1 activation=logistic
    [yolo] mask=0,2,1 {ANCHORS} scale_x_y=2.0 new_coords=1
""")
REGION = cfg_text("""
    [net] width=64 height=48 channels=3
    [convolutional] batch_normalize=1 filters=8 size=7 stride=4 pad=1 activation=leaky
    [maxpool] size=2 stride=2
    [convolutional] batch_normalize=1 filters=8 size=3 pad=1 activation=leaky
    [route] layers=-3
    [reorg] stride=2
    [route] layers=-1,-3
    [convolutional] filters=16 size=1 activation=linear
    [region] anchors=1,2.5,3,1.5 num=2 classes=3 coords=4 softmax=1 bias_match=1 thresh=.6
""")
DETECTION = cfg_text("""
    [net] width=64 height=48 channels=3
    [convolutional] batch_normalize=1 filters=4 size=7 stride=4 pad=1 activation=leaky
    [maxpool] size=2 stride=2
    [local] filters=5 size=3 stride=1 pad=1 activation=leaky
    [local] filters=3 size=2 stride=2 activation=leaky
    [dropout] probability=.5
    [connected] output=20 batch_normalize=1 activation=leaky
    [connected] output=117 activation=linear
    [detection] side=3 num=2 classes=3 coords=4 sqrt=1 softmax=0 rescore=1
""")


def resized(text, width, height):
    text = re.sub(r"(?m)^width *=.*", f"width={width}", text)
    return re.sub(r"(?m)^height *=.*", f"height={height}", text)


def write_model(folder, text, gain=1.5):
    """Write `text` as a cfg, with names and weights that keep a signal alive; give the weights."""
    cfg, random = folder / "model.cfg", np.random.default_rng(0)
    cfg.write_text(text)
    network = read_network(cfg)
    cfg.with_suffix(".names").write_text("\n".join(f"kind {i}" for i in range(network.classes)))

    def spread(middle, reach, count):
        return (random.random(count, np.float32) - 0.5) * np.float32(2 * reach) + np.float32(middle)

    with cfg.with_suffix(".weights").open("wb") as file:
        file.write(struct.pack("<3iq", 0, 2, 5, 1234))
        for block in network.blocks:
            count = math.prod(block.bias)
            inputs = math.prod(block.kernel) // count
            kernel = [spread(0, math.sqrt(3 * gain / inputs), count * inputs)]
            statistics = [spread(middle, 0.2, count) for middle in (1, 0, 1)] * block.normalised
            rest = kernel + statistics if block.kind == "connected" else statistics + kernel
            for values in (spread(0, 0.2, count), *rest):
                values.tofile(file)
    return cfg.with_suffix(".weights")


def random_images(width, height, seed=1):
    """Blocks of colour, which unlike noise still differ after a network has pooled them."""
    blocks = np.random.default_rng(seed).random((1, 3, height, width), np.float32)
    return blocks.repeat(5, axis=2).repeat(5, axis=3)[..., :height, :width].copy()
