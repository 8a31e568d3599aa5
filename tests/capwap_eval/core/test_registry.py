import sys
from importlib.metadata import EntryPoint

import pytest

from capwap_eval import CapwapWarning, InputError, Metric, PluginError, metric, score
from capwap_eval._core.registry import GROUP, registry
from capwap_eval.bench._main import main
from support import CAPTIONS, QUESTIONS

GOOD = "from capwap_eval import metric\n@metric\ndef {name}(caption):\n    return 1.0\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Start the registry afresh, with an entry point for each of these modules beside the installed ones."""
    modules = []

    def run(target="{}", **sources):
        for name, source in sources.items():
            (tmp_path / f"{name}.py").write_text(source)
        modules.extend(sources)
        monkeypatch.syspath_prepend(tmp_path)
        points = [*registry._entry_points, *(EntryPoint(name, target.format(name), GROUP) for name in sources)]
        for name, value in {"_entry_points": points, "_claims": {}, "_failures": [], "_loaded": False}.items():
            monkeypatch.setattr(registry, name, value)

    yield run
    for name in modules:
        sys.modules.pop(name, None)


def test_a_decorated_function_is_a_metric_and_still_a_function():
    @metric("mentions_colour")
    def mentions_colour(caption: str) -> float:
        return float("red" in caption.split())

    assert score(["a red sofa", "a sofa"], metrics=["mentions_colour"])["mentions_colour"] == 0.5
    assert mentions_colour("red") == 1


def test_a_function_gets_the_inputs_that_it_names():
    seen = []

    def spy(caption, image_id, qa_pairs, references, objects=None):
        seen.append((caption, image_id, qa_pairs[0].answers, references, objects))
        return 0

    score({2: "a\nbox"}, QUESTIONS[2:], references={2: ["a cat"]}, metrics=spy)
    assert seen == [("a box", 2, ("box", "in a box"), ["a cat"], None)]


def test_redefining_ones_own_function_replaces_it_and_changes_its_version():
    @metric
    def mine(caption):
        return 1

    first = score(["a"], metrics="mine")

    @metric
    def mine(caption):  # noqa: F811
        return 2

    second = score(["a"], metrics="mine")
    assert (first["mine"], second["mine"]) == (1, 2)
    assert first.signature != second.signature


def test_a_name_that_is_taken_names_both_owners():
    with pytest.raises(PluginError, match=r"capwap_plugins\.qa\.F1 and .*<lambda>"):
        metric("qa_f1")(lambda caption: 0)
    assert registry.find("qa_f1").owner == "capwap_plugins.qa.F1"


def test_a_typo_gets_a_suggestion_before_any_file_is_read():
    with pytest.raises(InputError, match=r"no metric called 'qa_fl'\. Did you mean 'qa_f1'"):
        score("missing.json", metrics="qa_fl")


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"name": "my metric"}, "letters, digits and underscores"),
        ({"direction": "up"}, "its direction"),
        ({"bounds": (1, 0)}, "its bounds"),
        ({"version": 2}, "its version"),
        ({"needs": "references"}, "its needs"),
        ({"measure": Metric.measure}, "define measure"),
        ({"set_level": True}, "set-level"),
    ],
)
def test_a_class_is_checked_when_it_registers(declared, message):
    with pytest.raises(PluginError, match=message):
        metric(type("Mine", (Metric,), {"name": "mine", "measure": lambda self, examples: [], **declared}))


@pytest.mark.parametrize(
    ("function", "message"), [(lambda captions: 0, "Rename 'captions'"), (lambda caption, **rest: 0, "name each input")]
)
def test_a_function_is_checked_when_it_registers(function, message):
    with pytest.raises(PluginError, match=message):
        metric("mine")(function)


@pytest.mark.parametrize(
    "fault",
    [
        "import not_installed",
        "raise SystemExit(1)",
        "from capwap_eval import hookimpl\n@hookimpl\ndef capwap_metrcs(): ...",
        "from capwap_eval import hookimpl\n@hookimpl\ndef capwap_metrics(): return [3]",
    ],
)
def test_a_broken_plugin_is_reported_and_stops_no_other(install, fault):
    install(broken=GOOD.format(name="half") + fault, sound=GOOD.format(name="whole"))
    with pytest.warns(CapwapWarning, match="'broken'.*failed to load"):
        report = score(CAPTIONS, QUESTIONS, metrics=["whole", "answer_present"])
    assert dict(report) == {"whole": 1, "answer_present": 2 / 3}
    with pytest.raises(InputError, match=r"no metric called 'half'.*'broken'.*failed to load"):
        score(CAPTIONS, metrics="half")


def test_two_plugins_with_one_name_spoil_only_that_name(install):
    install(first=GOOD.format(name="twin"), second=GOOD.format(name="twin"))
    with pytest.warns(CapwapWarning, match="claimed by both"):
        assert score(CAPTIONS, QUESTIONS, metrics="answer_present")
    with pytest.raises(PluginError, match=r"first\.twin and second\.twin"):
        score(CAPTIONS, metrics="twin")


def test_an_entry_point_may_name_a_plain_function(install):
    install("{}:letters", plain_plugin="def letters(caption):\n    return len(caption)\n")
    assert score(["abc"], metrics="letters")["letters"] == 3


DATASET = """
from capwap_eval import hookimpl
from capwap_eval.toolkit import Dataset, stream_json

class Mine(Dataset):
    name = {!r}

    def questions(self, files):
        for _, (image, question, answer) in stream_json(files[0]):
            yield dict(image_id=image, question=question, answers=[answer])

@hookimpl
def capwap_datasets():
    return [Mine()]
"""


def test_a_plugin_adds_a_dataset_but_cannot_take_anothers_name(install, tmp_path, capsys):
    install(mine=DATASET.format("mine"), rival=DATASET.format("gqa"))
    (tmp_path / "in.json").write_text('[[1, "What?", "tea"], [2, "Is it?", "yes"]]')
    assert main(["convert", "mine", str(tmp_path / "in.json"), "--out", str(tmp_path / "out.jsonl")]) == 0
    assert (tmp_path / "out.jsonl").read_text() == '{"image_id": 1, "question": "What?", "answers": ["tea"]}\n'
    assert "'gqa' is claimed by both capwap_plugins.datasets and rival" in capsys.readouterr().err
