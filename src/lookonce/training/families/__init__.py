"""The detector families, by the names that `--arch` takes."""

from lookonce.errors import TrainingError
from lookonce.training.families import nano
from lookonce.training.families.family import Family

FAMILIES = {"nano": nano.FAMILY}


def family_of(arch: str) -> Family:
    if arch not in FAMILIES:
        raise TrainingError(f"no architecture {arch!r}; choose from: {', '.join(FAMILIES)}")
    return FAMILIES[arch]
