"""The detector families, by the names that `--arch` takes."""

from lookonce.errors import TrainingError
from lookonce.training.families import nano, papers, yolov1, yolov2
from lookonce.training.families.family import Family

FAMILIES = {
    "nano": nano.FAMILY,
    "yolov1": yolov1.FAMILY,
    "yolov2": yolov2.FAMILY,
    "yolov1-paper": papers.YOLOV1,
    "yolov2-paper": papers.YOLOV2,
}


def family_of(arch: str) -> Family:
    if arch not in FAMILIES:
        raise TrainingError(f"no architecture {arch!r}; choose from: {', '.join(FAMILIES)}")
    return FAMILIES[arch]
