"""Plugins that are plain Python files, named on the command line."""

import importlib.util
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from capwap_eval._base.errors import InputError, plugin_errors
from capwap_eval._base.progress import announce
from capwap_eval._core.registry import registry


def load_plugin_files(paths: Iterable[Path]) -> dict[str, Any]:
    """Run each file, and register what it defines. Returns their readers, as classes or objects, by name."""
    registry.entries()  # the installed plugins come first
    readers: dict[str, Any] = {}
    for path in dict.fromkeys(each.resolve() for each in paths):
        if path.suffix != ".py" or not path.is_file():
            raise InputError(f"--plugin {path} is not a Python file. Name one that ends in .py.")
        with plugin_errors(f"The plugin {path} failed to load"):
            module = _run(path)
            registry.add_hooks(module, module.__name__, module.__name__)
        readers |= {name: each for name, each in vars(module).items() if _is_reader(each, module) and name[0] != "_"}
    return readers


def chosen_reader(readers: dict[str, Any], name: str | None) -> Any:
    """The plugins' reader of that name, or their only one if none is named; or else the name itself."""
    if name is None and readers:
        name, *others = [key for key, each in readers.items() if not isinstance(each, type)] or readers
        if others:
            raise InputError(f"The plugins define the readers {', '.join(readers)}. Choose one with --reader NAME.")
        announce(f"The reader is the plugin's {name}.")
    reader = readers.get(name or "", name)
    with plugin_errors(f"The reader {name} could not be created"):
        return reader() if isinstance(reader, type) else reader


def _run(path: Path) -> ModuleType:
    """Under a name of its own, so that a file called json.py replaces nothing."""
    name = f"capwap_plugin_{path.stem}"
    while getattr(sys.modules.get(name), "__file__", str(path)) != str(path):
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _is_reader(value: Any, module: ModuleType) -> bool:
    kind = value if isinstance(value, type) else type(value)
    return kind.__module__ == module.__name__ and inspect.isfunction(getattr(kind, "read", None))
