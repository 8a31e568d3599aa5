"""These download the default reader and a BERT-style one."""

import json

import pytest

from benchmarks.speed.plain_reader import PlainReader
from capwap_eval import load_reader, reward, score
from capwap_eval._models.files import find_model
from capwap_eval._models.reader.engines import open_reader
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval.bench._demo import SAMPLE
from capwap_eval.bench._main import main
from support import LONG_MARKDOWN, real_data

pytestmark = pytest.mark.slow

both_readers = pytest.mark.parametrize("name", [DEFAULT_READER, "deepset/bert-base-cased-squad2"])


@pytest.fixture(scope="module")
def pairs():
    report = score(SAMPLE / "detailed.jsonl", SAMPLE / "questions.jsonl", metrics="answer_present")
    return [(each["question"], each["caption"]) for each in report.evidence("answer_present")]


@both_readers
def test_answers_equal_those_of_a_plain_transformers_loop(name, pairs):
    answers, expected = load_reader(name).read(pairs), PlainReader(str(find_model(name).folder)).read(pairs)
    assert [each.text for each in answers] == [each.text for each in expected]
    assert [each.log_odds for each in answers] == pytest.approx([each.log_odds for each in expected], abs=1e-3)


@both_readers
def test_a_guess_is_not_supported(name):
    questions = [[("What colour is the bus?", ["a dog runs", "red"])]] * 2
    report = score(["a dog runs", "a red bus"], questions, reader=name)
    assert [row["qa_supported"] for row in report.per_caption] == [0, 1]
    assert report.evidence("qa_supported")[0]["log_odds"] < 0


@both_readers
def test_the_answer_is_found_in_the_last_sentence_of_long_markdown(name):
    question = "What colour is the umbrella?"
    assert len(load_reader(name).inner.windower.windows([(question, LONG_MARKDOWN)])) > 1
    assert set(score([LONG_MARKDOWN], [[(question, "purple")]], reader=name).values()) == {1}


def test_an_answer_does_not_depend_on_its_batch_by_a_single_bit(pairs):
    uncached = open_reader(DEFAULT_READER, "cpu", "fp32")
    assert uncached.read(pairs) == [uncached.read([pair])[0] for pair in pairs]


def test_the_signature_names_the_model_and_its_commit():
    reader = score(["a red sofa"], [[("What is red?", "sofa")]]).signature["qa_f1"]["reader"]
    assert reader == {"model": DEFAULT_READER, "revision": find_model(DEFAULT_READER).revision, "precision": "fp32"}
    assert len(reader["revision"]) == 40


@pytest.mark.filterwarnings("ignore:Some of the captions are not in English")
def test_awkward_text_never_crashes_the_reader():
    captions = ["", "...", "</s> <mask> <pad>", "\U0001f68c \u516c\u4ea4", "x" * 3000, "a red sofa"]
    assert reward("qa_em", extract="none")(captions, qa_pairs=[[("What is red?", "sofa")]] * 6) == [0, 0, 0, 0, 0, 1]


def test_capvqa_gives_the_values_of_an_independent_implementation(capsys):
    folder = real_data("capvqa")
    files = [str(folder / "human_captions.json"), "--questions", str(folder / "questions.jsonl")]
    assert main(["score", *files, "--format", "json"]) == 0
    expected = {"qa_em": 0.1744, "qa_f1": 0.2572, "qa_supported": 0.1202, "answer_present": 0.3088}
    assert json.loads(capsys.readouterr().out)["scores"] == pytest.approx(expected, abs=0.002)
