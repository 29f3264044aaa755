"""The rate of `lookonce detect CLIP --json`, with and without `--out`, and its memory.

The peer is two one-thread processes that each decode and detect half of the frames.

python benchmarks/video_rate.py CLIP [--model M] [--rounds 3] [--frames N] [--longer 10]
"""

import argparse
import multiprocessing
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

import av
from av.video.reformatter import VideoReformatter

import lookonce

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


def _half(clip: Path, model: str, barrier, spans) -> None:
    detector, reformatter = lookonce.load(model, threads=1), VideoReformatter()
    with av.open(str(clip)) as container:
        container.streams.video[0].codec_context.thread_count = 1
        for count, frame in enumerate(container.decode(video=0)):
            detector(reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray())
            if not count:
                barrier.wait()
                began = time.perf_counter()
    spans.put((count, time.perf_counter() - began))


def peer_rate(half: Path, model: str) -> float:
    """Frames a second of two processes that each take `half`, from their first frame on."""
    context = multiprocessing.get_context("spawn")
    barrier, spans = context.Barrier(2), context.SimpleQueue()
    for _ in range(2):
        context.Process(target=_half, args=(half, model, barrier, spans)).start()
    counts, seconds = zip(spans.get(), spans.get(), strict=True)
    return sum(counts) / max(seconds)


def command_rate(*arguments: object) -> tuple[float, float]:
    """Frames a second, from the first line of JSON to the last, and peak memory in MB."""
    command = [sys.executable, "-c", MEASURED, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        moments = []
        for line in process.stdout:
            if line.startswith(b"{"):
                moments.append(time.perf_counter())
    if process.returncode:
        sys.exit(process.returncode)
    return (len(moments) - 1) / (moments[-1] - moments[0]), float(line)


def parser_of(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--frames", type=int, help="use only this many of the clip's frames")
    return parser


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--longer", type=int, help="also give memory at this many times the length")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        half, whole, long = (
            repeated(options.clip, Path(folder, f"{times}.mp4"), times, options.frames)
            for times in (1, 2, 2 * (options.longer or 1))
        )
        detect = "detect", "--model", options.model
        ways = {"to JSON": detect, "to JSON and MP4": (*detect, "--out", f"{folder}/out")}
        rounds = [
            (peer_rate(half, options.model), {k: command_rate(*v, whole) for k, v in ways.items()})
            for _ in range(options.rounds)
        ]
        print(f"two processes: {median(peer for peer, _ in rounds):.1f} frames/s")
        for way, arguments in ways.items():
            rate, memory = (median(runs[way][index] for _, runs in rounds) for index in (0, 1))
            share = median(runs[way][0] / peer for peer, runs in rounds)
            print(f"{way}: {rate:.1f} frames/s, {share:.0%} of theirs; peak {memory:.0f} MB")
            if options.longer:
                memory = command_rate(*arguments, long)[1]
                print(f"  {memory:.0f} MB at {options.longer} times the length")


if __name__ == "__main__":
    main()
