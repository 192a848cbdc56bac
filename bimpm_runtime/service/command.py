"""Answer predict, search and rerank requests over HTTP."""

import argparse
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address

from bimpm_runtime.errors import InputError
from bimpm_runtime.scorer import PairScorer

KEY_VARIABLE = "BIMPM_API_KEY"  # Not an argument, which any user of the machine could read.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model.tar.gz, or an exported folder")
    parser.add_argument("--index", help="the folder of an index that this model made")
    parser.add_argument(
        "--host", default="127.0.0.1", help=f"any but loopback needs a key in {KEY_VARIABLE}"
    )
    parser.add_argument("--port", type=int, default=8000, help="(8000)")


def serve(args: argparse.Namespace, open_model: Callable[[str], PairScorer]) -> None:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not (key or _is_loopback(args.host)):
        raise InputError(f"to listen on {args.host!r}, first put a secret key in {KEY_VARIABLE}")
    if not 0 <= args.port < 2**16:
        raise InputError(f"a port is from 0 to 65535, not {args.port}")
    if not all(map(find_spec, ["fastapi", "uvicorn"])):
        raise InputError("serving needs the `serve` extra: pip install fastapi uvicorn")
    import uvicorn

    from bimpm_runtime.service.app import make_app

    model = open_model(args.model)
    index = model.open_index(args.index) if args.index else None
    model.predict("The kernels load", "before the first request.")
    app = make_app(model, index, key, args.host)
    uvicorn.run(app, host=args.host, port=args.port, access_log=False)


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
