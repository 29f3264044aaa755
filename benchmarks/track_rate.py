"""The rate of `lookonce track` against `lookonce detect`'s, or how many cameras it keeps up with.

python benchmarks/track_rate.py CLIP [--model M] [--rounds 3] [--frames N]
python benchmarks/track_rate.py CLIP --cameras 16 24 [--camera-rate 25] [--seconds 10]

Each camera sends the clip, as 720p H.264, from a server on loopback that runs on the same cores.
"""

import io
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median

import av
from video_rate import command_rate, parser_of, repeated

LOOKS_A_SECOND = 5
WARM_UP_SECONDS = 3
REGIONS = "--line", "gate=0,200,600,200", "--zone", "yard=0,0,600,0,600,400,0,400"


def compare(clip: Path, model: str, rounds: int, frames: int | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        common = repeated(clip, Path(folder, "clip.mp4"), 2, frames), "--model", model
        rates = [
            (command_rate("detect", *common)[0], command_rate("track", *common, *REGIONS)[0])
            for _ in range(rounds)
        ]
    detect, track = map(median, zip(*rates, strict=True))
    share = median(track / detect for detect, track in rates)
    print(f"detect: {detect:.1f} frames/s; track: {track:.1f} frames/s, {share:.0%} of that")


def broadcast(clip: Path, rate: int) -> list[bytes]:
    """Two seconds of MPEG-TS at 2 Mbit/s, as the bytes of each frame."""
    buffer, ends = io.BytesIO(), [0]
    settings = {"preset": "veryfast", "tune": "zerolatency", "b": "2M"}
    with av.open(str(clip)) as source, av.open(buffer, "w", "mpegts") as output:
        video = output.add_stream("libx264", rate, settings, width=1280, height=720)
        for index, frame in enumerate(islice(source.decode(video=0), 2 * rate)):
            frame.pts, frame.time_base, frame.pict_type = index, Fraction(1, rate), 0
            output.mux(video.encode(frame))
            ends.append(buffer.tell())
    ends[-1] = buffer.tell()
    return [buffer.getvalue()[start:end] for start, end in pairwise(ends)]


def watch(chunks: list[bytes], rate: int, cameras: int, model: str, seconds: float) -> None:
    class Camera(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            began = time.monotonic()
            with suppress(OSError):
                for index, chunk in enumerate(cycle(chunks)):
                    time.sleep(max(0, began + index / rate - time.monotonic()))
                    self.wfile.write(chunk)

        def log_message(self, *_: object) -> None:
            pass

    ThreadingHTTPServer.request_queue_size = cameras
    with ThreadingHTTPServer(("127.0.0.1", 0), Camera) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        addresses = [f"http://127.0.0.1:{server.server_port}/{n}" for n in range(cameras)]
        options = "--json", "--model", model, "--every", str(1 / LOOKS_A_SECOND), *REGIONS
        command = [sys.executable, "-m", "lookonce", "track", *addresses, *options]
        counts, began = defaultdict(int), None
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            for line in run.stdout:
                began = began or time.monotonic() + WARM_UP_SECONDS
                if time.monotonic() > began + seconds:
                    break
                counts[json.loads(line)["source"]] += time.monotonic() > began
            run.terminate()
            run.communicate()
        server.shutdown()
    slowest = min(counts.values()) if len(counts) == cameras else 0
    mean = sum(counts.values()) / cameras
    print(
        f"{cameras} cameras that send {rate} frames/s: {mean / seconds:.2f} frames/s of each are "
        f"tracked, and {slowest / seconds:.1f} of the slowest"
    )


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--cameras", type=int, nargs="+")
    parser.add_argument("--camera-rate", type=int, default=LOOKS_A_SECOND)
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    if not options.cameras:
        return compare(options.clip, options.model, options.rounds, options.frames)
    chunks = broadcast(options.clip, options.camera_rate)
    for cameras in options.cameras:
        watch(chunks, options.camera_rate, cameras, options.model, options.seconds)


if __name__ == "__main__":
    main()
