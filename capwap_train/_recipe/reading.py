"""From TOML files and overrides to a checked recipe. Each layer replaces keys of the one that it extends."""

import itertools
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from capwap_eval._base.disk import user_path
from capwap_eval._base.errors import InputError, did_you_mean, errors_about, show
from capwap_eval._base.parsing import read_toml
from capwap_train._recipe.schema import Recipe, Section, validated
from capwap_train._recipe.vlm_schema import VlmRecipe

BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent.parent / "recipes").glob("*.toml"))}
MAX_LAYERS = 20

_MODELS = {("vocabulary", "pieces"), ("reader", "model"), ("judge", "model"), ("conditional", "generator")}
_MODELS |= {("policy", "model"), ("report", "reader")}
_ROOTS: dict[Path, type[Recipe | VlmRecipe]] = {BUILT_IN["paper"]: Recipe, BUILT_IN["vlm"]: VlmRecipe}


def load_recipe(name: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None) -> Recipe | VlmRecipe:
    """`name` is a file or a built-in recipe. An override's key is dotted, as in "rl.steps"."""
    layers = _layers(os.fspath(name))
    kind, *others = (each for path, each in _ROOTS.items() if any(label == str(path) for label, _, _ in layers))
    if others:
        raise InputError(f'{name} extends both "vlm" and a recipe for a captioner of our own. Keep one of them.')
    for key, value in (overrides or {}).items():
        *tables, last = key.split(".")
        for table in (last, *tables[::-1]):
            value = {table: value}
        layers.append((f"The setting {show(key)}", Path(), value))
    merged: dict[str, Any] = {}
    for label, folder, layer in layers:
        with errors_about(label):
            layer = _resolved(kind, layer, folder)
            validated(kind, layer, only_given=True)
        for key, value in layer.items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) and key != "reward" else value
    with errors_about(name):
        return validated(kind, merged)


def parse_override(text: str) -> tuple[str, Any]:
    """KEY=VALUE, where the value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {show(text)} has no value. Write KEY=VALUE, as in rl.steps=500.")
    *tables, last = key.split(".")
    section: Any = Recipe if (*tables, last)[0] in Recipe.model_fields else VlmRecipe
    for name in (*tables, last):
        field = getattr(section, "model_fields", {}).get(name)
        section = field and field.annotation
    section = str if tables == ["columns"] else section
    try:
        parsed = tomllib.loads(f"value = {value}")["value"]
    except (ValueError, RecursionError):
        return key, value
    return key, value if section in (str, Path | None) and not isinstance(parsed, str) else parsed  # out=2024


def _layers(name: str) -> list[tuple[str, Path, dict[str, Any]]]:
    """The paper's recipe, or vlm's, first and this one last. Each comes once, after those that it extends."""
    layers: dict[Path, tuple[str, Path, dict[str, Any]]] = {}
    visits = itertools.count(1)

    def add(path: Path) -> None:
        if path.resolve() in layers:
            return
        if next(visits) > MAX_LAYERS:
            raise InputError(f"{name} extends more than {MAX_LAYERS} recipes, or extends itself. Shorten the chain.")
        layer = read_toml(path, "a recipe")
        given = layer.pop("extends", "paper")
        parents = given if isinstance(given, list) and given else [given]
        if not all(isinstance(parent, str) for parent in parents):
            raise InputError(f"{path}: extends is {show(given)}. Give a recipe's name or path in quotes, or a list.")
        for parent in parents if path not in _ROOTS else []:
            add(_find(parent, path.parent, f"{path}: "))
        layers[path.resolve()] = str(path), path.parent, layer

    add(_find(name, Path(), ""))
    return list(layers.values())


def _find(name: str, folder: Path, label: str) -> Path:
    path = BUILT_IN.get(name, folder / user_path(name))
    if not name or not os.path.exists(path):  # noqa: PTH110 (Path's raises on a name that is too long)
        raise InputError(
            f"{label}There is no recipe {show(name)}.{did_you_mean(name, BUILT_IN)} "
            f"Name a TOML file, or one of {', '.join(BUILT_IN)}."
        )
    return path


def _resolved(section: type[Section], values: Mapping[str, Any], folder: Path, table: str = "") -> dict[str, Any]:
    """Paths are taken from the recipe's folder, and a lone name stands for a list or a reward of one."""
    resolved = {}
    for key, value in values.items():
        kind: Any = section.model_fields[key].annotation if key in section.model_fields else None
        if (
            isinstance(value, str | os.PathLike)
            and getattr(kind, "__origin__", None) in (list, dict)
            and key not in ("columns", "trl")
        ):
            value = [value] if kind.__origin__ is list else {value: 1.0}
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Section):
            value = _resolved(kind, value, folder, key)
        elif kind == Path | None:
            value = _path(value, folder)
        elif kind == list[Path] and isinstance(value, list):
            value = [_path(each, folder) for each in value]
        elif (table, key) in _MODELS and value and isinstance(path := _path(value, folder), Path) and path.is_dir():
            value = str(path.resolve())
        resolved[key] = value
    return resolved


def _path(value: Any, folder: Path) -> Any:
    is_path = isinstance(value, str | os.PathLike) and 0 < len(str(value)) < 4096 and "\0" not in str(value)
    return folder / user_path(value) if is_path else value
