"""Small datasets for tests, written as other tools write them and not by lookonce's writers."""

import io
import json
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from lookonce import Detections
from lookonce.datasets import Sample
from toys import voc_xml

SIZE = (200, 100)
CAT, DOG = ("cat", (20, 10, 60, 50)), ("dog", (100, 20, 180, 90))
CAT_ROW, DOG_ROW = "0 0.2 0.3 0.2 0.4\n", "1 0.7 0.55 0.4 0.7\n"
IMAGE = object()
"""Stands for a picture of `SIZE` that is unlike any other."""


def lay_out(root, files):
    """Write {path: text, bytes, JSON values or IMAGE} below `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            shades = np.random.default_rng(list(name.encode())).integers(0, 256, (2, 4), np.uint8)
            Image.fromarray(shades).resize(SIZE).save(path)
        elif isinstance(content, dict | list):
            path.write_text(json.dumps(content))
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def contents(dataset, split="train"):
    """{image's name: [(class, box)]}, with boxes rounded to a hundredth of a pixel."""
    return {
        sample.path.name: [
            (dataset.classes[class_id], tuple(round(edge, 2) for edge in box))
            for class_id, box in zip(sample.class_ids, sample.boxes.tolist(), strict=True)
        ]
        for sample in dataset.splits[split]
    }


def coco_json(images, ids=None, size=SIZE):
    """A COCO file for {name: [(class, box)]}, with the category `ids` by name."""
    ids = ids or {"cat": 1, "dog": 2}
    rows = [
        {"image_id": image, "category_id": ids[name], "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for image, objects in enumerate(images.values(), 1)
        for name, (x1, y1, x2, y2) in objects
    ]
    return {
        "images": [
            {"id": image, "file_name": name, "width": size[0], "height": size[1]}
            for image, name in enumerate(images, 1)
        ],
        "annotations": [{"id": number, **row} for number, row in enumerate(rows)],
        "categories": [{"id": key, "name": name} for name, key in ids.items()],
    }


def labels_in(format, name, objects, size=SIZE):
    """The files that label the image `name` in a format with pixel coordinates."""
    stem, (width, height) = Path(name).stem, size
    if format == "voc":
        return {f"{stem}.xml": voc_xml(objects, size)}
    if format == "coco":
        return {"labels.json": coco_json({name: objects}, size=size)}
    if format == "labelme":
        shapes = [
            {"label": label, "points": [box[:2], box[2:]], "shape_type": "rectangle"}
            for label, box in objects
        ]
        stated = {"imagePath": name, "imageWidth": width, "imageHeight": height}
        return {f"{stem}.json": {"shapes": shapes, **stated}}
    if format == "cvat":
        boxes = "".join(
            f'<box label="{label}" xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>\n'
            for label, (x1, y1, x2, y2) in objects
        )
        image = f'<image name="{name}" width="{width}" height="{height}">\n{boxes}</image>'
        return {"annotations.xml": f"<annotations>\n{image}</annotations>"}
    xywh = [(label, (x1, y1, x2 - x1, y2 - y1)) for label, (x1, y1, x2, y2) in objects]
    keys = ("x", "y", "width", "height")
    if format == "kitti":
        rows = (f"{c} 0.00 0 -1.5 {' '.join(map(str, b))} 1 1 1 -9 2 30 0.1\n" for c, b in objects)
        return {f"label_2/{stem}.txt": "".join(rows)}
    if format == "keras":
        boxes = (",".join(map(str, (*box, int(label == "dog")))) for label, box in objects)
        return {"_annotations.txt": " ".join((name, *boxes)), "_classes.txt": "cat\ndog\n"}
    if format == "createml":
        centred = [(c, (x + w / 2, y + h / 2, w, h)) for c, (x, y, w, h) in xywh]
        boxes = [{"label": c, "coordinates": dict(zip(keys, b, strict=True))} for c, b in centred]
        return {"_annotations.createml.json": [{"image": name, "annotations": boxes}]}
    if format == "edge-impulse":
        boxes = [{"label": c, **dict(zip(keys, b, strict=True))} for c, b in xywh]
        return {"bounding_boxes.labels": {"version": 1, "boundingBoxes": {name: boxes}}}
    if format == "huggingface":
        fields = {"bbox": [b for _, b in xywh], "category": [c for c, _ in xywh]}
        return {"metadata.jsonl": {"file_name": name, "objects": fields}}
    if format == "via":
        regions = [via_region("rect", {"a": c}, **dict(zip(keys, b, strict=True))) for c, b in xywh]
        return {"via.json": {f"{name}1": {"filename": name, "regions": regions}}}
    if format == "label-studio":
        percent = [(c, (np.divide(b, size * 2) * 100).tolist()) for c, b in xywh]
        values = [{"rectanglelabels": [c], **dict(zip(keys, b, strict=True))} for c, b in percent]
        return {"project.json": [studio_task(f"/data/upload/1/{quote(name)}", *values)]}
    rows = (",".join(map(str, (name, *size, label, *box))) for label, box in objects)
    return {"labels.csv": "\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows])}


def via_region(shape, attributes, **geometry):
    return {"shape_attributes": {"name": shape, **geometry}, "region_attributes": attributes}


def studio_task(image, *values):
    """A Label Studio task with one annotation, and a result for each of `values`."""
    common = {"from_name": "label", "original_width": SIZE[0], "original_height": SIZE[1]}
    results = [{"id": value.get("id"), "value": value, **common} for value in values]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results}]}


def turned_image(orientation):
    """A JPEG whose stored pixels are of `SIZE`."""
    file, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", SIZE).save(file, "JPEG", exif=exif)
    return file.getvalue()


def sample_of(boxes, class_ids=None, difficult=(), crowd=(), path="none.png"):
    """A sample whose objects at the positions `difficult` and `crowd` are so."""
    places = np.arange(len(boxes))
    return Sample(
        Path(path),
        *SIZE,
        np.array(boxes, np.float32).reshape(-1, 4),
        np.array(class_ids or [0] * len(boxes), np.int64),
        np.isin(places, difficult),
        np.isin(places, crowd),
    )


def found_of(rows, classes=("cat", "dog")):
    """Detections from (box, score, class id) rows."""
    return Detections(*zip(*rows, strict=True), classes) if rows else Detections.empty(classes)
