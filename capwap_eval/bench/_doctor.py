"""capwap-bench doctor"""

import argparse
import functools
import os
import platform
import warnings
from collections.abc import Callable
from typing import Any

from capwap_eval._base.disk import cache_folder, check_writable
from capwap_eval._base.errors import CapwapWarning, InputError, SetupError, counted, describe
from capwap_eval._base.version import __version__
from capwap_eval._core.registry import registry
from capwap_eval._core.resource import Resource
from capwap_eval._models import hardware
from capwap_eval._models.files import NotDownloaded, find_model
from capwap_eval._models.hardware import checked_device
from capwap_eval._models.reader.loading import DEFAULT_READER, load_reader
from capwap_eval.bench._flags import add_format_flag, add_reader_flags
from capwap_eval.bench._output import formatted_checks

SUMMARY = "Check the installation, the plugins, the hardware, the reader and what setup installs. It downloads nothing."

_LIBRARIES = ("numpy", "torch", "transformers", "tokenizers", "onnx", "onnxruntime")

Finding = tuple[str, str]
"""A status (ok, note or problem) and its detail."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    device = checked_device(arguments.device, arguments.precision)
    checks: dict[str, Callable[[], Finding]] = {
        "capwap": lambda: ("ok", f"{__version__}, Python {platform.python_version()}, {platform.system()}"),
        "libraries": _libraries,
        "plugins": _plugins,
        "cache": _cache,
        "device": lambda: _device(device),
        "reader": lambda: _reader(arguments.reader or DEFAULT_READER, device, arguments.precision),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CapwapWarning)  # a plugin's faults are in the table
        checks |= {name: functools.partial(_resource, each) for name, each in registry.resources().items()}
    rows = [[name, *_attempt(check)] for name, check in checks.items()]
    print(formatted_checks("This installation", rows, arguments.format))
    return int(any(status == "problem" for _, status, _ in rows))


def _attempt(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except (InputError, SetupError) as error:
        return "problem", str(error)
    except Exception as error:  # a broken installation can raise anything, and the other checks still help
        return "problem", f"{describe(error)}. Reinstall CapWAP in a new environment."


def _libraries() -> Finding:
    from importlib.metadata import version

    return "ok", ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)


def _plugins() -> Finding:
    problems = registry.problems()
    metrics = [entry for entry in registry.entries().values() if isinstance(entry.target, type)]
    if not metrics:
        problems.append("No metric is registered. Install CapWAP with pip, so that its entry points are found.")
    return ("problem", " ".join(problems)) if problems else ("ok", counted(len(metrics), "metric"))


def _cache() -> Finding:
    try:
        check_writable(cache_folder() / "readers" / "any")
    except InputError:
        return (
            "note",
            f"{cache_folder()} cannot be written, which slows each start. Set CAPWAP_CACHE to another folder.",
        )
    return "ok", str(cache_folder())


def _resource(resource: Resource) -> Finding:
    try:
        return "ok", str(resource.find())
    except SetupError as error:  # only some metrics need it
        return "note", str(error)


def _device(requested: str | None) -> Finding:
    device = hardware.choose_device(requested)
    if device != "cpu":
        return "ok", device
    return "ok", f"cpu, {counted(hardware.cpu_threads(), 'thread')}, {'with' if hardware.cpu_has_bf16() else 'no'} bf16"


def _reader(name: str, device: str | None, precision: str) -> Finding:
    try:
        files = find_model(os.path.expanduser(name), download=False)  # noqa: PTH111
    except NotDownloaded:
        return "note", f"{name} is not downloaded yet. The first run that needs it downloads it."
    reader: Any = load_reader(name, device=device, precision=precision)
    (answer,) = reader.read([("What colour is the sofa?", "A black dog sleeps on a red sofa.")])
    detail = f"{files.name} at {files.revision[:12]} on {reader.inner.description}"
    if "red" not in answer.text:
        return "note", f"{detail}. It took the colour of a red sofa to be {answer.text!r}; is it trained to answer?"
    return "ok", detail
