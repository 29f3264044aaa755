"""`lookonce bench`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lookonce
from lookonce.cli.console import say, say_json, say_table
from lookonce.cli.options import AsJson, Cfg, ModelName, Names, Provider, Size, Threads
from lookonce.inference.timing import peak_megabytes, time_stages, time_start_up
from lookonce.media.images import read_image
from lookonce.runtime.model import SAMPLE_PHOTO


def command(
    image: Annotated[
        Path | None, Argument(help="A photo to time. Default: a built-in one of 500×375.")
    ] = None,
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    size: Size = None,
    threads: Threads = None,
    provider: Provider = None,
    runs: Annotated[int, Option(min=1, help="How many detections to time.")] = 200,
    as_json: AsJson = False,
) -> None:
    """Time each stage of detection on this machine."""
    detector = lookonce.load(
        model, size=size, threads=threads, provider=provider, cfg=cfg, names=names
    )
    height, width = read_image(image or SAMPLE_PHOTO).shape[:2]
    photo = (image or SAMPLE_PHOTO).read_bytes()
    timings = time_stages(detector, [photo], runs)
    start_up, _ = time_start_up(
        photo, model=model, size=size, threads=threads, provider=provider, cfg=cfg, names=names
    )
    memory = peak_megabytes()
    if as_json:
        costs = {"start_up_ms": round(start_up), "peak_memory_mb": memory and round(memory)}
        say_json(
            {
                "image_size": [width, height],
                "runs": runs,
                "provider": detector.model.provider,
                **asdict(timings),
                **costs,
            }
        )
        return
    sides = "×".join(map(str, timings.input_size))
    say(f"{width}×{height} photo, {sides} input, {detector.model.provider} provider, {runs} runs\n")
    titles = {"fit": "preprocess", "nms": "postprocess", "detect": "pixels to boxes"}
    rows = [
        (titles.get(stage, stage), f"{median:.2f}", f"{timings.p95_ms[stage]:.2f}")
        for stage, median in timings.median_ms.items()
    ]
    say_table(("stage", "median ms", "95th percentile"), rows)
    say(f"\nstart-up, from a new process to its first boxes: {start_up:.0f} ms")
    say(f"peak memory: {f'{memory:.0f} MB' if memory else 'not reported on this system'}")
