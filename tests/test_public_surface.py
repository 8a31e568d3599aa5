"""Released names are promises. Add to these lists and to the docs; never take away."""

import argparse
import inspect
import re
from operator import attrgetter

import pytest

import capwap_eval
import capwap_eval.testing
from capwap_eval.bench._main import build_parser
from support import ROOT

INPUTS = "references=None, objects=None, images=None, train_captions=None, fields=None"
SETTINGS = "reader=None, device=None, precision='fp32', strict=False"
BATCH = "captions, image_ids=None, *, qa_pairs=None, references=None, objects=None, images=None, fields=None"
SIGNATURES = {
    "score": f"captions, qa_pairs=None, *, {INPUTS}, metrics=None, {SETTINGS}",
    "compare": "report_a, report_b",
    "reward": f"metrics, qa_pairs=None, *, {INPUTS}, {SETTINGS}",
    "load_reader": "model=None, *, device=None, precision='fp32'",
    "metric": "name=None, *, direction=None, bounds=None, scale=None, version=None",
    "shared": "step",
    "testing.check_metric": "metric, *, fields=None, reader=None",
    "Report.evidence": "metric",
    "Report.save": "path",
    "Report.load": "path",
    "Reward.__call__": BATCH,
    "Reward.parts": BATCH,
    "QAPair": "question, answers, group=None, question_id=None",
    "QAPair.words": "text",
    "Answer": "text, log_odds",
}
MEMBERS = {
    "Report": "per_caption intervals evidence groups coverage signature save load",
    "Comparison": "",
    "Difference": "a b difference interval p_value",
    "Reward": "parts",
    "Example": "caption image_id qa_pairs references objects image fields is_empty",
    "Corpus": "qa_pairs references objects train_captions reader device precision",
    "Metric": "name version needs optional direction bounds scale default set_level "
    "prepare measure value caption_values evidence provenance",
    "QAPair": "question answers group question_id words",
    "Reader": "read",
    "Answer": "text log_odds",
}
ERRORS = {
    "InputError": ValueError,
    "SetupError": RuntimeError,
    "PluginError": RuntimeError,
    "CapwapWarning": UserWarning,
}
READER_FLAGS = "--reader --device --precision --format"
FLAGS = {
    "score": "--questions --references --objects --train-captions --fields --images --strict --metrics "
    f"--per-caption --save {READER_FLAGS}",
    "metrics": "--format",
    "doctor": READER_FLAGS,
    "demo": READER_FLAGS,
}
API_PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def test_the_names():
    names = {*(name for name in SIGNATURES if "." not in name), *MEMBERS, *ERRORS, "Rows", "hookimpl", "__version__"}
    assert set(capwap_eval.__all__) == names
    assert capwap_eval.testing.__all__ == ["check_metric"]
    assert [name for name in names if f"`{name}`" not in API_PAGE] == []
    assert all(issubclass(getattr(capwap_eval, name), base) for name, base in ERRORS.items())


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signatures(name):
    parameters = inspect.signature(attrgetter(name)(capwap_eval)).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    assert str(bare) == f"({SIGNATURES[name]})"
    assert f"{name}{bare}" in " ".join(API_PAGE.split())


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members(name):
    kind = getattr(capwap_eval, name)
    members = {each for each in (*vars(kind), *inspect.get_annotations(kind)) if not each.startswith("_")}
    assert members == set(MEMBERS[name].split())
    (row,) = re.findall(rf"^\| `{name}` \|(.*)", API_PAGE, re.MULTILINE)
    assert members == set(re.findall(r"`(\w+)`", row))


def test_the_commands_and_their_flags():
    (commands,) = [each.choices for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction)]
    found = {name: set(command._option_string_actions) - {"-h", "--help"} for name, command in commands.items()}
    assert found == {name: set(flags.split()) for name, flags in FLAGS.items()}
    page = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    assert set().union(*found.values()) == set(re.findall(r"--[a-z][a-z-]+", page))
