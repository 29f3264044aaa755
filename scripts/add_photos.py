"""Add photos to a dataset's `train`, with boxes that DETR ResNet-50 draws: they are model-labelled.

    python scripts/add_photos.py DATASET PHOTOS OUT

PHOTOS has a folder for each class, named as in PASCAL VOC. A photo is kept if DETR finds that class
in it and is sure of all that it finds. `imagenet_ids.txt` lists the embedded model's, by folder.
This needs the `transformers` package, and downloads DETR.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from transformers import DetrForObjectDetection

import lookonce
from lookonce.boxes import to_corners
from lookonce.class_names import VOC_SPELLINGS
from lookonce.datasets import Sample
from lookonce.media.images import read_image
from lookonce.media.pixels import resize
from lookonce.training.precision import has_fast_bfloat16

PIXELS = 384 * 512
DOUBTFUL, SURE = 0.5, 0.8
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


class Labeller:
    def __init__(self, classes: tuple[str, ...]) -> None:
        self.classes = classes
        self.detr = DetrForObjectDetection.from_pretrained(
            "facebook/detr-resnet-50", use_kernels=False
        ).to(memory_format=torch.channels_last)
        names = {
            VOC_SPELLINGS.get(name, name): at for at, name in self.detr.config.id2label.items()
        }
        self.columns = [names[name] for name in classes]

    @torch.inference_mode()
    def __call__(self, path: Path) -> Sample | None:
        photo = read_image(path)
        height, width = photo.shape[:2]
        scale = (PIXELS / width / height) ** 0.5
        pixels = torch.from_numpy(resize(photo, round(width * scale), round(height * scale)))
        with torch.autocast("cpu", torch.bfloat16, has_fast_bfloat16(torch.device("cpu"))):
            guesses = self.detr(((pixels / 255 - MEAN) / DEVIATION)[None].permute(0, 3, 1, 2))
        chances = guesses.logits[0].float().softmax(1)[:, self.columns].numpy()
        scores, class_ids = chances.max(axis=1), chances.argmax(axis=1)
        boxes = to_corners(guesses.pred_boxes[0].float().numpy()).clip(0, 1) * ((width, height) * 2)
        kept = lookonce.nms(boxes, scores, class_ids, DOUBTFUL, 0.7)
        if self.classes.index(path.parent.name) not in class_ids[kept] or scores[kept].min() < SURE:
            return None
        plain = np.zeros(len(kept), bool)
        return Sample(path, width, height, boxes[kept], class_ids[kept], plain, plain)


def main(dataset_path: Path, photos: Path, out: Path) -> None:
    dataset, paths = lookonce.open_dataset(dataset_path), sorted(photos.glob("*/*"))
    added = list(filter(None, map(Labeller(dataset.classes), paths)))
    print(f"kept {len(added)} of {len(paths)} photos")
    train = dataset.split("train") + added
    lookonce.convert(replace(dataset, splits=dataset.splits | {"train": train}), "voc", out)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
