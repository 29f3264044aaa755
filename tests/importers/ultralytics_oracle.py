"""Run by another Python, which has `ultralytics`: exports a seeded network, and detects with it.

    python ultralytics_oracle.py yolov8n '{"imgsz": 320}' PHOTO...

It writes `model.onnx`, and `expected.json`: for each photo, rows of corners, score and class.
"""

import json
import sys
from pathlib import Path

import cv2
import torch
from ultralytics import YOLO

name, options, *photos = sys.argv[1:]
torch.manual_seed(0)
model = YOLO(f"{name}.yaml")
network = model.model


def standardise(layer, given, output):
    """Rescale a last layer, so that about one of its scores in a thousand passes the threshold."""
    scale = 1 / output.std((0, 2, 3))
    shift = -4.2 if len(scale) == 80 else 1.5
    layer.weight.data *= scale[:, None, None, None]
    layer.bias.data = (layer.bias.data - output.mean((0, 2, 3))) * scale + shift


# Random weights give one faint answer everywhere, until each layer has been scaled to a photo.
for layer in network.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
        layer.bias.data.fill_(2.0)  # where the activation is nearly linear, and errors do not grow
    elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
        layer.register_forward_hook(standardise)
photo = cv2.resize(cv2.imread(photos[0]), (320, 240))
views = [cv2.copyMakeBorder(photo, n, n, 0, 0, 0, value=(114,) * 3) for n in (8, 40)]
with torch.no_grad():
    network.train()(
        torch.from_numpy(cv2.dnn.blobFromImages(views, 1 / 255, (320, 320), swapRB=True))
    )
for layer in network.modules():
    layer._forward_hooks.clear()

Path(model.export(format="onnx", simplify=False, **json.loads(options))).rename("model.onnx")
exported = YOLO("model.onnx", task="detect")
size = json.loads(options)["imgsz"]  # for a dynamic export it would otherwise take 640
rows = [exported(photo, imgsz=size, max_det=1000)[0].boxes.data.tolist() for photo in photos]
Path("expected.json").write_text(json.dumps(rows))
