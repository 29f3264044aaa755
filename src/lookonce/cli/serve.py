"""`lookonce serve`"""

from typing import Annotated

from typer import Option

import lookonce
from lookonce.cli.options import Cfg, Conf, Iou, ModelName, Names, Provider, Size, Threads
from lookonce.errors import needs_extra
from lookonce.inference.postprocess import MAX_DETECTIONS
from lookonce.media.pixels import stop_opencv_threads
from lookonce.server.settings import Settings


def command(
    model: ModelName = "default",
    cfg: Cfg = None,
    names: Names = None,
    conf: Conf = None,
    iou: Iou = None,
    size: Size = None,
    max_detections: Annotated[int, Option(help="The most objects an image.")] = MAX_DETECTIONS,
    threads: Threads = None,
    provider: Provider = None,
    host: Annotated[str, Option(help="Where to listen. 0.0.0.0 is every network.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    api_key: Annotated[
        str | None, Option(envvar="LOOKONCE_API_KEY", help="The key that clients must send.")
    ] = None,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Let other machines in without a key.")
    ] = False,
    max_upload_mb: Annotated[float, Option(help="The largest request.")] = Settings.max_upload_mb,
    max_queue: Annotated[int, Option(min=0, help="Pictures that may wait.")] = Settings.max_queue,
    max_decode_mb: Annotated[
        float, Option(help="The memory for decoding large pictures.")
    ] = Settings.max_decode_mb,
    max_connections: Annotated[
        int, Option(min=1, help="Connections that may be open at once.")
    ] = Settings.max_connections,
    workers: Annotated[
        int | None, Option(min=1, help="Pictures worked on at once. Default: cores + 1.")
    ] = None,
    log_requests: Annotated[
        bool, Option("--log-requests", help="Print a line for each request.")
    ] = False,
) -> None:
    """Run an HTTP API and a web page."""
    settings = Settings(
        api_key=api_key,
        no_auth=no_auth,
        max_upload_mb=max_upload_mb,
        max_queue=max_queue,
        workers=workers,
        max_decode_mb=max_decode_mb,
        max_connections=max_connections,
        log_requests=log_requests,
    )
    with needs_extra("serve", "the server"):
        from lookonce.server.running import serve
    detector = lookonce.load(
        model,
        conf=conf,
        iou=iou,
        size=size,
        max_detections=max_detections,
        threads=threads,
        provider=provider,
        cfg=cfg,
        names=names,
    )
    stop_opencv_threads()
    serve(detector, host, port, settings)
