"""How much `--blur --classes person` covers of a dataset's people, and of everything else.

    python benchmarks/blurring.py COCO [--split val] [--model M] [--shares 0.1 0.2]

A person of 64 pixels or taller is covered if four fifths of their box is blurred. Crowds are not
counted, and are not outside people's boxes either. `--shares` tries other shares of the
model's threshold in the same pass.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import lookonce
from lookonce.inference.blurring import conf_share, for_blurring, with_margin
from lookonce.media.pixels import cut_out

MIN_HEIGHT = 64
MIN_COVER = 0.8


def mask_of(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    mask = np.zeros(size[::-1], bool)
    for part in cut_out(mask, boxes):  # the pixels that `blurred` replaces
        part[:] = True
    return mask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--split", default="val")
    parser.add_argument("--model", default="default")
    parser.add_argument("--shares", type=float, nargs="*", default=[])
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    dataset = lookonce.open_dataset(options.dataset)
    samples, person = dataset.split(options.split), dataset.classes.index("person")
    detector = lookonce.load(options.model, classes=["person"], threads=options.threads)
    own = conf_share(detector)
    counts = {share: Counter() for share in sorted({own, *options.shares})}
    results = for_blurring(detector, min(counts)).stream([sample.path for sample in samples])
    for sample, result in zip(samples, results, strict=True):
        people = sample.class_ids == person
        tall = people & ~sample.crowd & (sample.boxes[:, 3] - sample.boxes[:, 1] >= MIN_HEIGHT)
        outside = ~mask_of(sample.boxes[people], result.size)
        for share, count in counts.items():
            found = for_blurring(detector, share).narrow(result.detections)
            blurred = mask_of(with_margin(found.boxes), result.size)
            covers = [part.mean() >= MIN_COVER for part in cut_out(blurred, sample.boxes[tall])]
            count.update(people=len(covers), covered=sum(covers))
            count.update(
                outside=np.count_nonzero(outside), lost=np.count_nonzero(blurred & outside)
            )
    for share, count in counts.items():
        print(
            f"{share} of {detector.conf:.3f}{' (--blur)' * (share == own)}: "
            f"{count['covered'] / count['people']:.1%} of {count['people']:,} people covered, "
            f"{count['lost'] / count['outside']:.1%} of the pixels outside them blurred"
        )


if __name__ == "__main__":
    main()
