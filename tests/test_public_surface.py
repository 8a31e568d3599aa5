"""Released names are promises. Add to these lists and to the docs; never take away."""

import argparse
import inspect
import re
from operator import attrgetter
from types import SimpleNamespace

import pytest

import capwap_eval
import capwap_eval.adapters
import capwap_eval.testing
import capwap_eval.toolkit
import capwap_plugins.learned
import capwap_plugins.ngrams
import capwap_train
from capwap_eval._agreement.named_sets import NAMED_SETS
from capwap_eval._core.options import option_parameters
from capwap_eval._core.registry import registry
from capwap_eval.bench._main import build_parser
from capwap_eval.toolkit import Attack, Dataset
from capwap_train import _main as train_command
from capwap_train._recipe.reading import BUILT_IN
from capwap_train._recipe.schema import Recipe
from capwap_train._recipe.vlm_schema import VlmRecipe
from support import ROOT

INPUTS = "references=None, objects=None, images=None, train_captions=None, fields=None"
MODELS = "reader=None, judge=None, max_requests=None, device=None, precision='fp32'"
SETTINGS = f"{MODELS}, strict=False, columns=None, extract='auto'"
BATCH = "captions, image_ids=None, *, qa_pairs=None, references=None, objects=None, images=None, fields=None"
SIGNATURES = {
    "score": f"captions, qa_pairs=None, *, {INPUTS}, metrics=None, {SETTINGS}, limit=None",
    "compare": "report_a, report_b",
    "correlate": f"ratings, qa_pairs=None, *, data=None, {INPUTS}, metrics=None, combinations=None, rating=None, "
    f"protocol='standard', group=None, average=False, {SETTINGS}",
    "audit": "rewards=None, qa_pairs=None, *, references=None, captions=None, train_questions=None, attacks=None, "
    f"limit=200, sentences=1, {INPUTS.removeprefix('references=None, ')}, {SETTINGS}",
    "Agreement.compare": "a, b",
    "Agreement.plot": "path",
    "reward": f"metrics, qa_pairs=None, *, {INPUTS}, {SETTINGS}",
    "load_reader": "model=None, *, device=None, precision='fp32'",
    "metric": "name=None, *, direction=None, bounds=None, scale=None, version=None, english_only=None",
    "shared": "step",
    "testing.check_metric": "metric, *, fields=None, reader=None, judge=None",
    "Report.evidence": "metric",
    "Report.save": "path",
    "Report.load": "path",
    "Reward.__call__": BATCH,
    "Reward.parts": BATCH,
    "Reward.check_images": "image_ids",
    "Corpus.chat_model": "name=None",
    "QAPair": "question, answers, group=None, question_id=None, choices=(), correct_choice=None",
    "QAPair.words": "text",
    "Answer": "text, log_odds",
    "adapters.TRLReward": "metrics, *, columns=None, extract=None, name=None, skip_missing=False",
    **{
        f"adapters.{name}": "metrics, *, columns=None, extract=None"
        for name in ("VerlReward", "EasyR1Reward", "swift_reward")
    },
    "adapters.TorchMetric": "metrics, *, inputs=None, columns=None, extract=None, **settings",
    "adapters.TorchMetric.update": BATCH.replace("images=None, ", ""),
    "adapters.BatchScorer": "metrics, **arguments",
    "adapters.Scorer": "metric",
    "adapters.Scorer.compute_score": "gts, res",
    "adapters.PTBTokenizer": "verbose=True",
    "adapters.PTBTokenizer.tokenize": "captions_for_image",
    "adapters.Bleu": "n=4",
    "adapters.Bleu.compute_score": "gts, res, verbose=1",
    "adapters.Rouge.calc_score": "candidate, refs",
    "adapters.Cider": "test=None, refs=None, n=4, sigma=6.0",
    "adapters.COCOEvalCap": "coco, cocoRes, *, scorers=None",
    "toolkit.tokenize": "text, tokenizer='ptb'",
    "toolkit.number_tokens": "texts, tokenizer='ptb'",
    "toolkit.sentence_form": "text, closing='.'",
    "toolkit.load_model": "name, auto_class, device=None, precision='fp32'",
    "toolkit.cached_results": "signature, items, compute",
    "toolkit.load_chat_model": "name, device=None, max_requests=None",
    "toolkit.Prompt": "text, picture=None, context=''",
    "toolkit.ChatModel.choose": "prompts, replies",
    "toolkit.ChatModel.write": "prompts, max_tokens=256",
    "toolkit.load_references": "data",
    "toolkit.load_annotations": "kind, data, *, columns=None",
    "toolkit.load_captions": "data, *, columns=None",
    "toolkit.load_image_ids": "data, *, columns=None",
    "toolkit.Loader": "*, columns=None, extract='auto'",
    "toolkit.Loader.load": "kind, data, names=()",
    "toolkit.Loader.pictures": "images",
    "toolkit.Loader.cut": "outputs, label='captions'",
    "toolkit.Loader.link": "ids, images, guide=None, *, are_files=True",
    "toolkit.Loader.check_columns": "fields=()",
    "toolkit.load_metrics": "metrics",
    "toolkit.equal_length_batches": "items, budget, length=None",
    "toolkit.require": "package, needed_by",
    "toolkit.set_up": "resource",
    "toolkit.user_path": "name",
    "toolkit.read_text": "path, limit=None",
    "toolkit.stream_json": "path",
    "toolkit.write_atomically": "path, chunks",
    "toolkit.progress": "total, label, unit",
    "toolkit.Blend": "weights",
    "toolkit.Attack.prepare": "corpus, honest",
    "toolkit.Attack.forge": "example, chance",
    "toolkit.Attack.search": "example, chance, reward",
    "toolkit.score_to_page": "path, captions, **arguments",
    "toolkit.warn": "message",
    "capwap_plugins.ngrams.save_idf": "references, path, *, tokenizer='ptb'",
    "capwap_plugins.learned.compactness": "captions, metrics, *, vectors=None, seed=0, **inputs",
    "capwap_train.diagnose": "checkpoint, photos, captions, *, model=None, device=None, columns=None, extract='auto'",
    "capwap_train.train": "recipe, settings=None",
    "capwap_train.caption": "checkpoint, photos, *, only=None, beams=None, model=None, device=None, columns=None",
}
ADAPTERS = "TRLReward TorchMetric Scorer PTBTokenizer Bleu Rouge Cider Meteor Spice COCOEvalCap"
ADAPTERS += " VerlReward EasyR1Reward swift_reward BatchScorer"
OPTIONS = {
    "qa_f1": "no_answer_threshold",
    "qa_accuracy": "cannot_tell",
    **{f"bleu_{order}": "smooth tokenizer" for order in range(1, 5)},
    "rouge_l": "tokenizer",
    "cider": "idf eos tokenizer",
    "meteor": "tokenizer",
    "spice": "part tokenizer",
    "spice_fast": "part",
    **dict.fromkeys(("chair_s", "chair_i", "object_recall"), "synonyms careful"),
    **dict.fromkeys(("length", "vocabulary_size", "vocabulary_coverage", "novel_sentences"), "tokenizer"),
    **dict.fromkeys(("fluency", "disfluency", "entailment", "contradiction"), "model"),
    **dict.fromkeys(("semantic_similarity", "alignment_precision", "alignment_recall"), "model"),
    **dict.fromkeys(("wordiness", "brevity"), "tokenizer"),
    "clip_score": "model prefix",
    "image_match": "model",
    **dict.fromkeys(("faithfulness", "supported_claims", "true_detail", "false_detail", "useful_detail"), "judge"),
    "image_blend": "references",
    "blend": "weights",
    "airl": "checkpoint pool features model",
}
MEMBERS = {
    "Report": "per_caption intervals evidence groups coverage inputs signature save load",
    "Comparison": "",
    "Difference": "a b difference interval p_value",
    "Agreement": "intervals p_values compare other_ratings protocol counts per_caption inputs signature plot",
    "Audit": "intervals examples skipped inputs",
    "Reward": "parts check_images",
    "Example": "caption image_id qa_pairs references objects image picture fields is_empty",
    "Corpus": "qa_pairs references objects train_captions reader device precision choice_reader chat_model "
    "has_pictures scratch",
    "Metric": "name version needs needs_any optional direction bounds scale default set_level english_only "
    "added_options prepare measure value caption_values members value_of_sizes evidence provenance note",
    "QAPair": "question answers group question_id choices correct_choice right_choices words",
    "Reader": "read",
    "Answer": "text log_odds",
    "toolkit.Model": "network tokenizer signature image_processor",
    "toolkit.ChatModel": "signature check_sees_pictures choose write",
    "toolkit.Prompt": "text picture context",
    "toolkit.Loader": "load pictures cut link check_columns",
    "toolkit.Attack": "name prepare forge search",
    "toolkit.Dataset": "name images leaks questions",
    "toolkit.Resource": "name version folder find install",
}
ERRORS = {
    "InputError": ValueError,
    "SetupError": RuntimeError,
    "PluginError": RuntimeError,
    "CapwapWarning": UserWarning,
}
READER_FLAGS = "--reader --device --precision --format"
FILE_FLAGS = "--questions --references --objects --train-captions --fields --images --columns --extract"
INPUT_FLAGS = f"{FILE_FLAGS} --strict --metrics --plugin --judge --max-requests {READER_FLAGS}"
FLAGS = {
    "score": f"{INPUT_FLAGS} --per-caption --save --html --limit --engine --address --workers --stream --no-stream",
    "filter": f"{INPUT_FLAGS} --out --keep --engine --address --workers",
    "caption": "--model --out --prompt --max-tokens --limit --strict --device --max-requests",
    "questions": "--out --references --model --purpose --examples --per-image --limit --judge --reader --columns "
    "--strict --plugin --device --max-requests --format",
    "compare": "--plugin --format",
    "run": f"{INPUT_FLAGS} --out --common-images --control --title --limit",
    "correlate": f"{INPUT_FLAGS} --data --rating --protocol --group --average --combine --plot --per-caption",
    "fit": f"{INPUT_FLAGS} --out --data --rating",
    "audit": f"{INPUT_FLAGS} --captions --sentences --train-questions --attacks --limit --combine",
    "serve": f"{INPUT_FLAGS.removesuffix(' --format')} --host --port --max-bytes --combine",
    "convert": "--out --split --split-file --visual-genome --coco-ids --keep --plugin --format",
    "ab page": "--out --questions --images --tasks --items --seed --common-images --title --columns --extract",
    "ab results": "--format",
    "metrics": "--plugin --format",
    "doctor": READER_FLAGS,
    "cache": "--clear",
    "setup": "--format",
    "demo": READER_FLAGS,
}
TRAIN_FLAGS = {
    "features": "--out --model --size --grid --pooled --regions --device",
    "run": "--set",
    "caption": "--out --only --beams --model --device --columns",
    "diagnose": "--caption --html --out --format --model --device --columns --extract",
    "split": "--out --split-file --objects --dev --test --seed --columns --extract",
}
STAGE_KEYS = "steps batch_size learning_rate warmup schedule weight_decay clip_norm log_every save_every evaluate_every"
LIKELIHOOD_KEYS = f"{STAGE_KEYS} select captions_per_image label_smoothing"
RECIPE_KEYS = {
    **dict.fromkeys(("out", "start", "stages", "seed", "device", "precision", "columns", "extract"), ""),
    "data": "features captions dev_captions questions dev_questions text objects images fields",
    "vocabulary": "pieces min_count questions",
    "model": "architecture layers width heads feed_forward regions dropout",
    "decoding": "beams length_penalty max_length",
    "reader": "model precision",
    "judge": "model max_requests",
    "mle": LIKELIHOOD_KEYS,
    "conditional": f"{STAGE_KEYS} from_scratch generator prompt sentences span_share text_share",
    "syn": f"{LIKELIHOOD_KEYS} conditional filter threshold force_answer beams keep generic_share",
    "matching": f"{STAGE_KEYS} sharpness dropout swapped_weight",
    "distil": f"{STAGE_KEYS} reward matching_weight select captions_per_image label_smoothing beams keep",
    "adversarial": f"{STAGE_KEYS} select level gamma constant_term conditional_term mismatched_weight "
    "supervised_weight rl_weight captions_per_image discriminator_learning_rate discriminator_start",
    "rl": f"{STAGE_KEYS} reward matching_weight select rollouts candidates temperature keep baseline supervised_weight "
    "supervised_batch_size synthetic_share synthetic kl_weight",
}
VLM_KEYS = {
    **dict.fromkeys(("out", "reward", "seed", "device", "precision", "extract", "columns", "trl"), ""),
    "data": "images questions references dev_questions dev_references test_questions test_references dev_images "
    "test_images objects fields train_captions",
    "policy": "model prompt max_tokens",
    "lora": "rank alpha targets",
    "grpo": "steps images_per_step candidates batch_size learning_rate warmup_steps temperature kl_weight select "
    "log_every save_every evaluate_every",
    "reader": "model precision",
    "judge": "model max_requests",
    "report": "metrics reader",
}
API_PAGE = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")


def test_the_names():
    names = {*(name for name in (*SIGNATURES, *MEMBERS) if "." not in name), *ERRORS, "Rows", "hookimpl", "__version__"}
    tools = {name.split(".")[1] for name in (*SIGNATURES, *MEMBERS) if name.startswith("toolkit.")}
    assert set(capwap_eval.toolkit.__all__) == {*tools, "Input"}
    assert set(capwap_eval.adapters.__all__) == set(ADAPTERS.split())
    assert capwap_plugins.ngrams.__all__ == ["save_idf"]
    assert capwap_train.__all__ == ["caption", "diagnose", "train"]
    assert capwap_plugins.learned.__all__ == ["compactness"]
    assert set(capwap_eval.__all__) == names
    assert capwap_eval.testing.__all__ == ["check_metric"]
    assert [name for name in (*names, *ADAPTERS.split()) if f"`{name}`" not in API_PAGE] == []
    assert all(issubclass(getattr(capwap_eval, name), base) for name, base in ERRORS.items())


@pytest.mark.parametrize("name", SIGNATURES)
def test_the_signatures(name):
    packages = SimpleNamespace(**vars(capwap_eval), capwap_plugins=capwap_plugins, capwap_train=capwap_train)
    parameters = inspect.signature(attrgetter(name)(packages)).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    assert str(bare) == f"({SIGNATURES[name]})"
    assert f"{name}{bare}" in " ".join(API_PAGE.split())


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members(name):
    kind = attrgetter(name)(capwap_eval)
    members = {each for each in (*vars(kind), *inspect.get_annotations(kind)) if not each.startswith("_")}
    assert members == set(MEMBERS[name].split())
    (row,) = re.findall(rf"^\| `{name}` \|(.*)", API_PAGE, re.MULTILINE)
    assert members == set(re.findall(r"`(\w+)`", row))


def test_the_options_of_the_built_in_metrics():
    kinds = {name: entry.target for name, entry in registry.entries().items() if isinstance(entry.target, type)}
    assert {name: " ".join(found) for name, kind in kinds.items() if (found := option_parameters(kind))} == OPTIONS


def flags_by_command(parser, words=()):
    steps = [each.choices for each in parser._actions if isinstance(each, argparse._SubParsersAction)]
    if not steps:
        yield " ".join(words), set(parser._option_string_actions) - {"-h", "--help"}
    for name, command in steps[0].items() if steps else ():
        yield from flags_by_command(command, (*words, name))


def test_the_datasets_and_the_sets_of_ratings():
    assert " ".join(registry.extensions(Dataset)) == "vqa gqa visual7w vizwiz okvqa aokvqa"
    assert {name: " ".join(each.protocols) for name, each in NAMED_SETS.items()} == {
        **dict.fromkeys(("flickr8k-expert", "flickr8k-cf", "pascal-50s", "iiw", "context-matters"), "standard"),
        "composite": "standard rairl",
        "thumb": "standard with-human",
    }


def test_the_attacks():
    page = (ROOT / "docs" / "guides" / "audit.md").read_text(encoding="utf-8")
    assert list(registry.extensions(Attack)) == re.findall(r"^\| `(\w+)` \| [A-Z]", page, re.MULTILINE)


def test_the_commands_and_their_flags():
    found = dict(flags_by_command(build_parser()))
    assert found == {name: set(flags.split()) for name, flags in FLAGS.items()}
    training = dict(flags_by_command(train_command.build_parser()))
    assert training == {name: set(flags.split()) for name, flags in TRAIN_FLAGS.items()}
    page = (ROOT / "docs" / "reference" / "command-line.md").read_text(encoding="utf-8")
    assert set().union(*found.values(), *training.values()) == set(re.findall(r"--[a-z][a-z-]+", page))


def test_the_recipes_and_their_keys():
    methods = "self-critical gan airl rairl rairl-mle rairl-rl rairl-mismatched rairl-paper capwap-authors matching"
    assert set(BUILT_IN) == {"cpu", "paper", "smoke", "up-down", "up-down-cpu", "vlm", *methods.split()}
    for kind, expected in ((Recipe, RECIPE_KEYS), (VlmRecipe, VLM_KEYS)):
        tables = {name: getattr(field.annotation, "model_fields", ()) for name, field in kind.model_fields.items()}
        assert {name: " ".join(keys) for name, keys in tables.items()} == expected
