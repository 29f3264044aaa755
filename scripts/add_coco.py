"""Write the embedded model's dataset: PASCAL VOC, with some of COCO's photos added to `train`.

    python scripts/add_coco.py VOC COCO OUT

COCO is any copy of COCO 2017 that has the photos in `coco_ids.txt`. They keep the objects of VOC's
20 classes, without crowds.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import lookonce
from lookonce.class_names import VOC_SPELLINGS
from lookonce.datasets import Sample
from lookonce.metrics.naming import match_classes


def main(voc_path: Path, coco_path: Path, out: Path) -> None:
    voc, coco = lookonce.open_dataset(voc_path), lookonce.open_dataset(coco_path)
    matched = match_classes(coco.classes, voc.classes, VOC_SPELLINGS)
    renumbered = np.array([-1 if position is None else position for position in matched])

    def in_voc_classes(sample: Sample) -> Sample:
        class_ids = renumbered[sample.class_ids]
        kept = (class_ids >= 0) & ~sample.crowd
        columns = (sample.boxes, class_ids, sample.difficult, sample.crowd)
        return Sample(sample.path, sample.width, sample.height, *(each[kept] for each in columns))

    wanted = [n.zfill(12) for n in Path(__file__).with_name("coco_ids.txt").read_text().split()]
    found = {sample.path.stem: sample for split in coco.splits.values() for sample in split}
    if missing := [name for name in wanted if name not in found]:
        sys.exit(f"{coco_path}: lacks {len(missing)} of the photos, such as {missing[0]}.jpg")
    train = voc.split("train") + [in_voc_classes(found[name]) for name in wanted]
    lookonce.convert(replace(voc, splits=voc.splits | {"train": train}), "voc", out)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
