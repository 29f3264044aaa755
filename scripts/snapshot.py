"""Write a run's latest weights in 16 bits, as a file that `train --from` takes.

python scripts/snapshot.py RUN FILE.safetensors
"""

import sys
from pathlib import Path

from lookonce.training.pretrained import open_pretrained
from lookonce.training.stored import write_weights

if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    write_weights(Path(sys.argv[2]), open_pretrained(sys.argv[1]).model.halved())
