"""The rate of `lookonce detect CLIP --json` against the bare detector's, and its memory.

python benchmarks/video_rate.py CLIP [--model M] [--rounds 3] [--frames N] [--longer 10]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import av

import lookonce
from lookonce.video.reader import Video

MEASURED = """
import atexit, sys
from lookonce.cli import main
from lookonce.inference.timing import peak_megabytes
atexit.register(lambda: print(peak_megabytes()))
main()
"""


def repeated(clip: Path, out: Path, times: int, frames: int | None) -> Path:
    """The first `frames` of `clip`, `times` over, without encoding them again."""
    with av.open(str(clip)) as first, av.open(str(out), "w") as output:
        copy, shift = output.add_stream_from_template(first.streams.video[0]), 0
        for _ in range(times):
            with av.open(str(clip)) as source:
                end = shift
                for packet in islice(source.demux(video=0), frames):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        end, packet.stream = max(end, packet.pts + (packet.duration or 0)), copy
                        output.mux(packet)
                shift = end
    return out


def bare_rate(clip: Path, detector: lookonce.Detector) -> float:
    """Frames a second on frames that are already in memory, with nothing else running."""
    frames = [frame.pixels for frame in islice(Video(clip).frames(), 400)]
    detector(frames[0])
    began = time.perf_counter()
    for pixels in frames:
        detector(pixels)
    return len(frames) / (time.perf_counter() - began)


def command_rate(clip: Path, *options: str) -> tuple[float, float]:
    """Frames a second, from the first line of JSON to the last, and peak memory in MB."""
    command = [sys.executable, "-c", MEASURED, "detect", str(clip), "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        moments = []
        for line in process.stdout:
            if line.startswith(b"{"):
                moments.append(time.perf_counter())
    if process.returncode:
        sys.exit(process.returncode)
    return (len(moments) - 1) / (moments[-1] - moments[0]), float(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--frames", type=int, help="use only this many of the clip's frames")
    parser.add_argument("--longer", type=int, default=10, help="length of the memory test's clip")
    options = parser.parse_args()
    detector, model = lookonce.load(options.model), ("--model", options.model)

    with tempfile.TemporaryDirectory() as folder:
        short = repeated(options.clip, Path(folder, "short.mp4"), 1, options.frames)
        long = repeated(options.clip, Path(folder, "long.mp4"), options.longer, options.frames)
        ways = {"to JSON": model, "to JSON and MP4": (*model, "--out", f"{folder}/out")}
        rounds = [
            (bare_rate(short, detector), {k: command_rate(short, *v) for k, v in ways.items()})
            for _ in range(options.rounds)
        ]
        print(f"bare detector: {median(bare for bare, _ in rounds):.1f} frames/s")
        for way, arguments in ways.items():
            rate, memory = (median(runs[way][index] for _, runs in rounds) for index in (0, 1))
            share = median(runs[way][0] / bare for bare, runs in rounds)
            print(
                f"{way}: {rate:.1f} frames/s, {share:.0%} of bare; peak {memory:.0f} MB, and "
                f"{command_rate(long, *arguments)[1]:.0f} MB at {options.longer} times the length"
            )


if __name__ == "__main__":
    main()
