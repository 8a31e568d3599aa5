"""The registry of metrics and presets, filled by `@metric` and by the entry points of installed plugins."""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

import pluggy
from more_itertools import flatten

from capwap_eval._base.errors import InputError, PluginError, describe, did_you_mean, show, warn
from capwap_eval._core.contract import Direction, Metric, check_declaration
from capwap_eval._core.extensions import Attack, Dataset, Resource, check_attack, check_dataset, check_resource
from capwap_eval._core.function_metric import class_for
from capwap_eval._models.forks import fork_safe_lock

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "capwap_eval"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)

Extension = TypeVar("Extension", Resource, Dataset, Attack)
Definition = TypeVar("Definition", bound=Callable[..., Any])


class _Hooks(Protocol):
    @_hookspec
    def capwap_metrics(self) -> Iterable[Any]:
        """Return metric classes or functions, where decorating each is not convenient."""

    @_hookspec
    def capwap_presets(self) -> Mapping[str, Sequence[str] | Mapping[str, float]]:
        """Return names that each stand for a list of metric specs, or for specs with their weights in a reward."""

    @_hookspec
    def capwap_resources(self) -> Iterable[Resource]:
        """Return what `capwap-bench setup` installs for this plugin."""

    @_hookspec
    def capwap_datasets(self) -> Iterable[Dataset]:
        """Return the datasets that `capwap-bench convert` can read."""

    @_hookspec
    def capwap_attacks(self) -> Iterable[Attack]:
        """Return the ways to cheat that `capwap-bench audit` tries."""


@dataclass(frozen=True)
class Entry:
    owner: str
    target: type[Metric] | tuple[str, ...]  # a metric, or the specs of a preset
    weights: Mapping[str, float] | None = None


class Registry:
    def __init__(self) -> None:
        self._claims: dict[str, dict[str, Entry]] = {}  # name -> owner -> entry
        self._extensions: dict[type, dict[str, Any]] = {Resource: {}, Dataset: {}, Attack: {}}
        self._failures: list[str] = []
        self._loaded = False
        self._lock = fork_safe_lock()

    def add_metric(self, kind: type[Metric]) -> None:
        entry = _checked_entry(kind)
        # Loading the plugins from inside one that is half imported would miss the rest of it.
        if not any(_package(point.module) == _package(kind.__module__) for point in self._entry_points):
            self._load_plugins()
            if rivals := self._claims.get(kind.name, {}).keys() - {entry.owner}:
                raise PluginError(_clash(kind.name, [*rivals, entry.owner]))
        self._claim(kind.name, entry)

    def find(self, name: str) -> Entry:
        self._load_plugins()
        claims = self._claims.get(name)
        if not claims:
            broken = "".join(f" {failure}" for failure in self._failures)
            raise InputError(
                f"There is no metric called {show(name)}.{did_you_mean(name, self._claims)} "
                f"`capwap-bench metrics` lists them all.{broken}"
            )
        if len(claims) > 1:
            raise PluginError(_clash(name, claims))
        return next(iter(claims.values()))

    def entries(self) -> dict[str, Entry]:
        """Every name that has exactly one owner."""
        self._load_plugins()
        return {name: self.find(name) for name, claims in self._claims.items() if len(claims) == 1}

    def defaults(self) -> list[type[Metric]]:
        self._load_plugins()
        targets = [entry.target for claims in self._claims.values() for entry in claims.values()]
        return [target for target in targets if isinstance(target, type) and target.default]

    def extensions(self, kind: type[Extension]) -> dict[str, Extension]:
        """The resources, datasets or attacks, by name."""
        self._load_plugins()
        return dict(self._extensions[kind])

    def problems(self) -> list[str]:
        self._load_plugins()
        return [*self._failures, *(_clash(name, claims) for name, claims in self._claims.items() if len(claims) > 1)]

    @functools.cached_property
    def _entry_points(self) -> "list[EntryPoint]":
        from importlib.metadata import entry_points

        points = entry_points(group=GROUP)  # the built-in ones load first
        return sorted(points, key=lambda point: (_package(point.module) != "capwap_plugins", point.name))

    def _claim(self, name: str, entry: Entry) -> None:
        self._claims.setdefault(name, {})[entry.owner] = entry

    def _load_plugins(self) -> None:
        with self._lock:
            if self._loaded:
                return
            self._loaded = True
            try:
                for point in self._entry_points:
                    self._load_isolated(point)
            except KeyboardInterrupt:
                self._loaded, self._failures = False, []
                raise
        for problem in self.problems():
            warn(problem)

    def _load_isolated(self, point: "EntryPoint") -> None:
        claims = {name: dict(each) for name, each in self._claims.items()}
        extensions = {kind: dict(each) for kind, each in self._extensions.items()}
        try:
            self._load(point)
        except (Exception, SystemExit) as error:
            self._claims, self._extensions = claims, extensions
            package = point.dist.name if point.dist else point.module
            self._failures.append(
                f"The plugin {point.name!r} ({point.value}) failed to load: {describe(error)}. "
                f"Mend or uninstall {package}."
            )

    def _load(self, point: "EntryPoint") -> None:
        plugin = point.load()
        if inspect.isfunction(plugin) or (isinstance(plugin, type) and issubclass(plugin, Metric)):
            self._add_shipped(plugin)
        else:
            self.add_hooks(plugin, point.name, point.module)

    def add_hooks(self, plugin: Any, title: str, owner: str) -> None:
        # A manager for each plugin, because one shared hook call would fail for all when one fails.
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(_Hooks)
        manager.register(plugin, name=title)
        manager.check_pending()
        for definition in flatten(manager.hook.capwap_metrics()):
            self._add_shipped(definition)
        for name, specs in flatten(presets.items() for presets in manager.hook.capwap_presets()):
            self._claim(name, _preset_entry(name, specs, owner))
        _add_each(self._extensions[Resource], manager.hook.capwap_resources(), check_resource)
        _add_each(self._extensions[Dataset], manager.hook.capwap_datasets(), check_dataset)
        _add_each(self._extensions[Attack], manager.hook.capwap_attacks(), check_attack)

    def _add_shipped(self, definition: Any) -> None:
        kind = metric_class(definition)
        self._claim(kind.name, _checked_entry(kind))


def _add_each(known: dict[str, Any], returned: Iterable[Iterable[Any]], check: Callable[[Any], None]) -> None:
    for new in flatten(returned):
        check(new)
        first = known.setdefault(new.name, new)
        if type(first) is not type(new):  # several plugins may list the same one
            raise PluginError(_clash(new.name, [type(first).__module__, type(new).__module__]))


def _preset_entry(name: str, specs: Any, owner: str) -> Entry:
    if isinstance(specs, str) or not specs or not all(isinstance(spec, str) for spec in specs):
        raise PluginError(f"The preset {name!r} must be a list of metric specs, or a mapping from them to weights")
    return Entry(owner, tuple(specs), dict(specs) if isinstance(specs, Mapping) else None)


def _checked_entry(kind: type[Metric]) -> Entry:
    owner = f"{kind.__module__}.{kind.__qualname__}"
    check_declaration(kind, owner)
    return Entry(owner, kind)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _clash(name: str, owners: Iterable[str]) -> str:
    return f"The name {name!r} is claimed by both {' and '.join(owners)}. Rename one, or uninstall its plugin."


registry = Registry()


def metric_class(definition: Any) -> type[Metric]:
    """The class behind a metric class or a function, decorated or not."""
    if isinstance(definition, type) and issubclass(definition, Metric):
        return definition
    if isinstance(definition, type) or not callable(definition):
        raise PluginError(f"{show(definition)} is not a metric. Use a function or a subclass of capwap_eval.Metric.")
    kind: type[Metric] | None = getattr(definition, "__capwap_metric__", None)
    return kind or class_for(definition, {})


@overload
def metric(name: Definition) -> Definition: ...
@overload
def metric(
    name: str | None = None,
    *,
    direction: Direction | None = None,
    bounds: tuple[float, float] | None = None,
    scale: float | None = None,
    version: str | None = None,
    english_only: bool | None = None,
) -> Callable[[Definition], Definition]: ...
def metric(
    name: str | Definition | None = None,
    *,
    direction: Direction | None = None,
    bounds: tuple[float, float] | None = None,
    scale: float | None = None,
    version: str | None = None,
    english_only: bool | None = None,
) -> Definition | Callable[[Definition], Definition]:
    """Decorate a function or a `Metric` class to register it, so that it can be named in `score` and `reward`.

    A function returns one number for a caption. It asks for its inputs by naming them as parameters: `caption`,
    `references`, `qa_pairs`, `objects`, `image` or any field. Other parameters with a default are its options.
    `PluginError` is raised if the definition breaks the contract, or if the name has another owner.

    Args:
        name: The metric's name. The default is the function's own.
        direction: "higher" (the default) or "lower" for which is better, or "neither".
        bounds: The lowest and highest values. In a reward, an empty caption gets the worse of them.
        scale: The factor by which tables multiply the value. The default is 100.
        version: Change it when the numbers change. A function's default is a hash of its code.
        english_only: Whether it warns of captions in other languages. The default is that it does not.

    Example:
        >>> @metric("mentions_colour", bounds=(0, 1))
        ... def mentions_colour(caption: str) -> float:
        ...     return float(any(word in caption.split() for word in ("red", "green", "blue")))
        >>> score(["a red sofa", "a sofa"], metrics="mentions_colour")["mentions_colour"]
        0.5
    """
    if callable(name):
        return metric()(name)
    given = {"name": name, "direction": direction, "bounds": bounds, "scale": scale, "version": version}
    declared = {key: value for key, value in (given | {"english_only": english_only}).items() if value is not None}

    def register(definition: Any) -> Any:
        if isinstance(definition, type) or not callable(definition):
            kind = metric_class(definition)
            for key, value in declared.items():
                setattr(kind, key, value)
        else:
            kind = definition.__capwap_metric__ = class_for(definition, declared)
        registry.add_metric(kind)
        return definition

    return register
