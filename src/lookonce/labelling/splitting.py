"""Splitting by time, so that near-copies do not straddle `train` and `val`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

VAL_SHARE = 0.15
GAP_SECONDS = 2.0
_MAX_GAP_SHARE = 0.1  # of a short clip
_MIN_SPLIT = 4


@dataclass(frozen=True)
class Shot:
    """A photo, or a saved frame with its time in seconds."""

    path: Path
    time: float | None = None


def split(groups: Sequence[Sequence[Shot]]) -> dict[str, list[Path]]:
    """The end of each video or folder is `val`, and the frames just before that are left out.

    A group that is too small to cut goes whole to one side.
    """
    train: list[Shot] = []
    val: list[Shot] = []
    whole = 0
    for shots in filter(None, groups):
        if len(shots) < _MIN_SPLIT:
            whole += 1
            due = round(VAL_SHARE * whole) > round(VAL_SHARE * (whole - 1))
            (val if due else train).extend(shots)
            continue
        cut = len(shots) - round(VAL_SHARE * len(shots))
        val += shots[cut:]
        first, border = shots[0].time, shots[cut].time
        if first is None or border is None:
            train += shots[:cut]
        else:
            end = border - min(GAP_SECONDS, _MAX_GAP_SHARE * (border - first))
            train += [shot for shot in shots[:cut] if (shot.time or 0) <= end]
    return {"train": [shot.path for shot in train], "val": [shot.path for shot in val]}
