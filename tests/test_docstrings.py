"""`help()` and an editor's hints are enough to use the public API."""

import doctest
import inspect
import re
import warnings
from pathlib import Path

import pytest

import capwap_eval
import capwap_eval.adapters
import capwap_eval.testing
import capwap_eval.toolkit
import capwap_plugins.learned
import capwap_plugins.ngrams
import capwap_train

MODULES = [capwap_eval, capwap_eval.toolkit, capwap_eval.testing, capwap_eval.adapters]
MODULES += [capwap_train, capwap_plugins.ngrams, capwap_plugins.learned]
NAMES = {name: getattr(module, name) for module in MODULES for name in module.__all__}
MADE_BY_THE_LIBRARY = "Agreement Audit Comparison Corpus Difference Example Model Report Reward".split()
NEED_JAVA = ["Meteor", "Spice"]
SLOW = "score load_reader load_model Reader TorchMetric train caption diagnose compactness".split()

PUBLIC = {
    name: each
    for name, each in NAMES.items()
    if inspect.isfunction(each) or type(each).__name__.endswith(("type", "Meta"))
}
CALLED = {
    name: each
    for name, each in PUBLIC.items()
    if name not in MADE_BY_THE_LIBRARY and not (inspect.isclass(each) and issubclass(each, Exception))
}
METHODS = {
    f"{name}.{member}": getattr(kind, member)
    for name, kind in PUBLIC.items()
    if inspect.isclass(kind)
    for member in vars(kind)
    if (member == "__call__" or not member.startswith("_")) and inspect.isroutine(getattr(kind, member))
    if callable(getattr(kind, member))
}


def parameters_of(thing):
    if inspect.isclass(thing):
        thing = vars(thing).get("__init__")
    is_ours = thing is not None and thing.__module__ != "typing"
    return [each for each in inspect.signature(thing).parameters.values() if each.name != "self"] if is_ours else []


@pytest.mark.parametrize("name", CALLED | METHODS)
def test_each_parameter_has_a_real_type_and_is_explained(name):
    thing = (CALLED | METHODS)[name]
    text = (inspect.getdoc(thing) or "").partition(">>>")[0]
    explained = re.findall(r"^    \**(\w+): \S", text, re.MULTILINE) + re.findall(r"`(\w+)`", text)
    for parameter in parameters_of(thing):
        assert parameter.name in explained
        assert parameter.annotation is not parameter.empty
        assert not re.fullmatch(r"(typing\.)?Any( \| None)?", str(parameter.annotation)), parameter.name


def test_each_function_and_each_class_that_users_make_has_an_example():
    assert [name for name, each in CALLED.items() if ">>> " not in each.__doc__] == NEED_JAVA


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW))
        for name, each in (PUBLIC | METHODS).items()
        if ">>> " in (each.__doc__ or "")
    ],
)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name in capwap_train.__all__:
        import toy

        toy.write_world(tmp_path)  # a recipe.toml, and the features that it names
    names = NAMES | {"Path": Path, "warnings": warnings, "__name__": "example"}
    example = doctest.DocTestParser().get_doctest((PUBLIC | METHODS)[name].__doc__, names, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
