"""`lookonce anchors`"""

from typing import Annotated

from typer import Option

from lookonce.anchors import fit_anchors
from lookonce.cli.console import say, say_json, say_table
from lookonce.cli.options import AsJson, DatasetPath, Images
from lookonce.datasets import as_dataset, shapes_of


def command(
    dataset: DatasetPath,
    k: Annotated[int, Option("-k", min=1, help="How many anchors.")] = 5,
    images: Images = None,
    as_json: AsJson = False,
) -> None:
    """Fit anchor boxes to the training objects, by k-means under 1 − IoU."""
    splits = as_dataset(dataset, images, needs_images=False).splits
    samples = splits.get("train") or [sample for split in splits.values() for sample in split]
    anchors = fit_anchors(shapes_of(samples), k)
    if as_json:
        say_json({"anchors": anchors.shapes.round(5).tolist(), "mean_iou": anchors.mean_iou})
        return
    rows = [(str(i), f"{w:.4f}", f"{h:.4f}") for i, (w, h) in enumerate(anchors.shapes)]
    say_table(("anchor", "width", "height"), rows)
    say(f"\nSizes are fractions of the image. Mean IoU with the nearest: {anchors.mean_iou:.3f}")
