"""Peak memory and rate of `lookonce detect` on 500 photos and on 5,000 (Linux).

python benchmarks/folder_memory.py PHOTOS
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(photos: list[Path], count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for index, photo in zip(range(count), itertools.cycle(photos)):
            Path(folder, f"{index}.jpg").symlink_to(photo.resolve())
        began = time.perf_counter()
        command = [sys.executable, "-m", "lookonce", "detect", folder, "--json"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        rate = count / (time.perf_counter() - began)
    if status:
        sys.exit("detect failed")
    print(f"{count:5} photos: {usage.ru_maxrss * 1024 / 1e6:.0f} MB at most, {rate:.0f} a second")


if __name__ == "__main__":
    for count in (500, 5000):
        measure(sorted(Path(sys.argv[1]).glob("*.jpg")), count)
