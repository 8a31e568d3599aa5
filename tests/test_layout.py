"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest

import capwap_eval.toolkit
from support import ROOT, run

FACES = {"__init__", "toolkit", "testing", "adapters", "bench", "_compat"}
FEATURES = {
    "_agreement",
    "_audit",
    "_blend",
    "_captioning",
    "_conversion",
    "_filter",
    "_fit",
    "_inspector",
    "_leaderboard",
    "_questions",
    "_streaming",
    "_study",
}
LAYERS = [{"_base"}, {"_inputs", "_models", "_report", "_tokenizer"}, {"_core"}, FEATURES, FACES]
PUBLIC = {f"capwap_eval.{name}" for name in (*capwap_eval.__all__, "testing.check_metric", "adapters.TRLReward")}
PUBLIC |= {f"capwap_eval.toolkit.{name}" for name in capwap_eval.toolkit.__all__}


def names_imported_by(path, package):
    """Also inside functions, and for type checkers only."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def read_imports():
    found = {}
    for folder in (ROOT / "capwap_eval", ROOT / "capwap_train", ROOT / "plugins" / "capwap_plugins"):
        for path in folder.rglob("*.py"):
            parts = path.relative_to(folder.parent).with_suffix("").parts
            names = names_imported_by(path, ".".join(parts[:-1]))
            found[".".join(parts).removesuffix(".__init__")] = {name for name in names if name.startswith("capwap_")}
    return found


IMPORTS = read_imports()
GRAPH = {
    module: {name if name in IMPORTS else name.rpartition(".")[0] for name in names}
    for module, names in IMPORTS.items()
}


def imported_by(package):
    return {name for module, names in IMPORTS.items() if module.startswith(package) for name in names}


def folder_graph(package):
    """Between the package's own folders and top-level modules."""
    graph = {}
    for module, used in GRAPH.items():
        if module.startswith(package):
            own, *others = ([*each.split("."), "__init__"][1] for each in (module, *used) if each.startswith(package))
            graph.setdefault(own, set()).update(set(others) - {own})
    return graph


def test_every_part_of_the_library_has_a_layer_and_imports_only_from_below():
    graph = folder_graph("capwap_eval")
    assert set(graph) == set().union(*LAYERS)
    for height, layer in enumerate(LAYERS):
        allowed = set().union(*LAYERS[:height], layer if layer in (FEATURES, FACES) else ())
        assert {name: graph[name] - allowed for name in layer if graph[name] - allowed} == {}


def test_nothing_imports_the_command_line():
    assert [name for name, used in folder_graph("capwap_eval").items() if "bench" in used] == []


def test_there_is_no_cycle_between_modules():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(IMPORTS) > 200


@pytest.mark.parametrize("package", ["capwap_eval", "capwap_train", "capwap_plugins"])
def test_there_is_no_cycle_between_folders(package):
    assert len(list(TopologicalSorter(folder_graph(package)).static_order())) > 5


def test_the_library_imports_none_of_its_clients():
    assert {name.partition(".")[0] for name in imported_by("capwap_eval")} == {"capwap_eval"}


def test_the_trainers_use_only_the_public_surface_the_base_and_the_models():
    allowed = ("capwap_train.", "capwap_eval._base.", "capwap_eval._models.")
    assert {name for name in imported_by("capwap_train") - PUBLIC if not name.startswith(allowed)} == set()


def test_plugins_use_only_the_public_surface():
    used = {name for name in imported_by("capwap_plugins") if name.startswith("capwap_eval")}
    assert used
    assert used <= PUBLIC


def test_only_the_airl_plugin_knows_the_trainer():
    paths = (ROOT / "plugins").rglob("*.py")
    assert [path.name for path in paths if "capwap_train" in path.read_text(encoding="utf-8")] == ["airl.py"]


@pytest.mark.parametrize(
    "program",
    [
        "import capwap_eval",
        "from capwap_eval.bench._main import build_parser; build_parser().format_help()",
        "from capwap_train._main import build_parser; build_parser().format_help()",
        "import capwap_eval; capwap_eval.score(['red'], [[('What?', 'red')]], metrics='answer_present')",
        "import capwap_eval.adapters; capwap_eval.score(['a dog'], references=[['a dog']], objects=[['dog']])",
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(program):
    modules = set(run(sys.executable, "-c", f"{program}; import sys; print(*sys.modules)").stdout.split())
    assert "capwap_eval" in modules
    heavy = (
        "torch transformers onnxruntime huggingface_hub PIL pandas spacy nltk matplotlib jinja2 pydantic pyarrow ray"
    )
    assert not modules & set(heavy.split())
