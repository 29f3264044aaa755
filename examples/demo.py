"""Find and draw the objects in three photos from the scikit-image package: `make demo`."""

import subprocess
import sys
from importlib.metadata import distribution

CREDITS = {
    "astronaut.png": "Eileen Collins, by NASA; public domain",
    "camera.png": "by Lav Varshney; CC0",
    "chelsea.png": "by Stefan van der Walt; CC0",
}

if __name__ == "__main__":
    folder = distribution("scikit-image").locate_file("skimage/data")
    photos = [str(folder / name) for name in CREDITS]
    status = subprocess.call(
        [sys.executable, "-m", "lookonce", "detect", *photos, "--out", sys.argv[1]]
    )
    print("\nPhotos:", *(f"{name}: {credit}" for name, credit in CREDITS.items()), sep="\n  ")
    sys.exit(status)
