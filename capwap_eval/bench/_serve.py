"""Serve a reward over HTTP, for a trainer in another process."""

import argparse
import os

from capwap_eval._base.errors import InputError
from capwap_eval._base.extras import require
from capwap_eval._core.reward import reward
from capwap_eval._core.weights import parse_combinations
from capwap_eval.bench._flags import Once, add_input_flags, scoring_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("server").add_argument
    add("--host", default="127.0.0.1", help="any other than loopback needs CAPWAP_SERVE_TOKEN (default: %(default)s)")
    add("--port", metavar="N", type=int, default=8765, help="0 takes a free one (default: %(default)s)")
    add("--max-bytes", metavar="N", type=int, default=10_000_000, help="of one request (default: %(default)s)")
    add_input_flags(parser)
    parser.add_argument("--combine", metavar="SUM", action=Once, help="a weighted reward, such as 'qa_f1 + 0.1*cider'")


def run(arguments: argparse.Namespace) -> int:
    for package in ("starlette", "uvicorn"):
        require(package, "The server")
    from capwap_eval.adapters._server import listen, serve

    if bool(arguments.metrics) == bool(arguments.combine):
        raise InputError("Name the reward with either --metrics, as in --metrics detailed, or --combine.")
    if arguments.max_bytes < 1 or not 0 <= arguments.port < 2**16:
        raise InputError("Give a --port from 0 to 65535, and a --max-bytes of 1 or more.")
    inputs, token = scoring_arguments(arguments), os.environ.get("CAPWAP_SERVE_TOKEN", "").strip()
    if arguments.combine:
        [inputs["metrics"]] = parse_combinations(arguments.combine).values()
    with listen(arguments.host, arguments.port, bool(token)) as listener:
        served = reward(**inputs)
        host, port, *_ = listener.getsockname()
        print(f"Serving {served} at http://{f'[{host}]' if ':' in host else host}:{port}/reward", flush=True)
        serve(served, listener, token, arguments.max_bytes)
    return 0
