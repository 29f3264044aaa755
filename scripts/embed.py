"""Make a run's model the embedded one: in float, in INT8, and as weights to train on from.

    python scripts/embed.py RUN DATASET

INT8's ranges are measured on DATASET, so its photos should be as sharp as users' are.
"""

import sys
from pathlib import Path

import lookonce
from lookonce.runtime.model import DEFAULT_MODEL, FLOAT_DEFAULT, GRAPH_FILE, WEIGHTS_FILE, locate
from lookonce.training.stored import read_weights, write_weights

CONFIDENCE = 0.5
"""Right more often than not. The best F1 on COCO, with its many tiny objects, is at about 0.25."""


def main(run: str, dataset: Path) -> None:
    lookonce.export(run, locate(FLOAT_DEFAULT), conf=CONFIDENCE)
    quantised = lookonce.quantise(run, dataset)
    lookonce.export(quantised.model, DEFAULT_MODEL / GRAPH_FILE, conf=CONFIDENCE)
    print(f"AP50 on val: {quantised.before:.1%} in float, {quantised.after:.1%} in INT8")
    write_weights(DEFAULT_MODEL / WEIGHTS_FILE, read_weights(locate(run, WEIGHTS_FILE)).halved())


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
