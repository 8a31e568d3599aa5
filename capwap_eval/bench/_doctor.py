"""Check the installation, the plugins, the hardware, the reader and what setup installs. It downloads nothing."""

import argparse
import functools
import platform
import warnings
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from capwap_eval._base.causes import is_out_of_memory
from capwap_eval._base.disk import cache_folder, check_writable
from capwap_eval._base.errors import CapwapWarning, InputError, SetupError, counted, describe
from capwap_eval._base.version import __version__
from capwap_eval._core.extensions import Resource
from capwap_eval._core.registry import registry
from capwap_eval._models import hardware
from capwap_eval._models.chat.model import load_chat_model
from capwap_eval._models.chat.served_client import is_address
from capwap_eval._models.files import NotDownloaded, find_model
from capwap_eval._models.hardware import checked_device
from capwap_eval._models.reader.loading import DEFAULT_READER, load_reader
from capwap_eval._models.store import CHAT, OTHERS, Store, is_store_on, summary_of_store
from capwap_eval.bench._flags import add_format_flag, add_reader_flags
from capwap_eval.bench._output import print_checks

_LIBRARIES = ("numpy", "torch", "transformers", "tokenizers", "onnx", "onnxruntime")

Finding = tuple[str, str]  # a status (ok, note or problem) and its detail


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_reader_flags(parser)
    add_format_flag(parser)


def run(arguments: argparse.Namespace) -> int:
    device = checked_device(arguments.device, arguments.precision)
    checks: dict[str, Callable[[], Finding]] = {
        "capwap": _distribution,
        "libraries": _libraries,
        "plugins": _plugins,
        "cache": _cache,
        "answers": _answers,
        "device": lambda: _device(device),
        "reader": lambda: _reader(arguments.reader or DEFAULT_READER, device, arguments.precision),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", CapwapWarning)  # a plugin's faults are in the table
        checks |= {name: functools.partial(_resource, each) for name, each in registry.extensions(Resource).items()}
    rows = [[name, *_attempt(check)] for name, check in checks.items()]
    return print_checks("This installation", rows, arguments.format)


def _attempt(check: Callable[[], Finding]) -> Finding:
    try:
        return check()
    except (InputError, SetupError) as error:
        return "problem", str(error)
    except Exception as error:  # a broken installation can raise anything, and the other checks still help
        fix = "Free some memory" if is_out_of_memory(error) else "Reinstall CapWAP in a new environment"
        return "problem", f"{describe(error)}. {fix}."


def _versions(names: Iterable[str]) -> dict[str, str]:
    """Of the distributions among these that are installed."""
    from importlib.metadata import distributions

    return {name: found.version for name in names for found in islice(distributions(name=name), 1)}


def _distribution() -> Finding:
    found = _versions(("capwap", "capwap-lite"))
    detail = f"{__version__}, Python {platform.python_version()}, {platform.system()}"
    if len(found) < 2:
        return "ok", f"{detail}, capwap-lite" if "capwap-lite" in found else detail
    return "note" if len(set(found.values())) == 1 else "problem", (
        f"{detail}. Both capwap {found['capwap']} and capwap-lite {found['capwap-lite']} are installed. They share "
        "their files, so uninstalling one breaks the other. Run `pip uninstall capwap capwap-lite`, then install one."
    )


def _libraries() -> Finding:
    found = _versions(_LIBRARIES)
    optional = () if _versions(["capwap"]) else hardware.TORCH_PACKAGES
    if missing := [name for name in _LIBRARIES if name not in found and name not in optional]:
        return "problem", f"{missing[0]} is not installed. Reinstall CapWAP in a new environment."
    return "ok", ", ".join(f"{name} {version}" for name, version in found.items())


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
        problem = f"{cache_folder()} cannot be written, which slows each start."
        return "note", f"{problem} Set CAPWAP_CACHE to another folder."
    return "ok", str(cache_folder())


def _answers() -> Finding:
    with warnings.catch_warnings(record=True, action="always") as caught:
        for name in (CHAT, OTHERS):
            Store(name).get([b""])
    if caught:
        return "note", str(caught[0].message)
    return "ok" if is_store_on() else "note", f"{summary_of_store()} `capwap-bench cache --clear` empties it."


def _resource(resource: Resource) -> Finding:
    try:
        return "ok", str(resource.find())
    except SetupError as error:  # only some metrics need it
        return "note", str(error)


def _device(requested: str | None) -> Finding:
    device = hardware.choose_device(requested)
    if device != "cpu":
        return "ok", device
    bf16 = hardware.has_torch() and hardware.cpu_has_bf16()
    return "ok", f"cpu, {counted(hardware.cpu_threads(), 'thread')}, {'with' if bf16 else 'no'} bf16"


def _reader(name: str, device: str | None, precision: str) -> Finding:
    if is_address(name):
        return "ok", f"{load_chat_model(name).signature['model']} is served. No prompt was sent."
    try:
        files = find_model(name, download=False)
    except NotDownloaded:
        return "note", f"{name} is not downloaded yet. The first run that needs it downloads it."
    reader: Any = load_reader(name, device=device, precision=precision)
    (answer,) = reader.read([("What colour is the sofa?", "A black dog sleeps on a red sofa.")])
    detail = f"{files.name} at {files.revision[:12]} on {reader.inner.description}"
    if "red" not in answer.text:
        return "note", f"{detail}. It took the colour of a red sofa to be {answer.text!r}; is it trained to answer?"
    return "ok", detail
