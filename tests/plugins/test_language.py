import math
import re
import zipfile

import pytest

from benchmarks.coco_captions import coco_captions
from capwap_eval import CapwapWarning, InputError, SetupError, reward, score
from capwap_eval.toolkit import load_model
from capwap_plugins.language import fluency, grammar
from capwap_plugins.language.fluency import DEFAULT_MODEL
from capwap_plugins.language.grammar import CLASS_OF, RULES
from support import MODEL_FREE, ROOT, slow_unless, values

CLASSES = ["grammar_redundancy", "grammar_agreement", "grammar_article", "grammar_incomplete"]
FAULTY = {
    "a cat in a in a box": ["grammar_redundancy"],
    "a dog dog runs": ["grammar_redundancy"],
    "the people is walking": ["grammar_agreement"],
    "a man holding a bananas": ["grammar_article"],
    "\U0001f436\U0001f436 a dog with a apple": ["grammar_article"],
    "a man with a": ["grammar_incomplete"],
    "a dogs with a": ["grammar_article", "grammar_incomplete"],
    "a herd of giraffe standing on a road": [],
}
SOUND = ["a man riding a horse", "a frisbee near a mcdonalds in a double decker bus", "A group of people are walking."]


@pytest.mark.slow
def test_each_fault_falls_in_its_class():
    report = score([*FAULTY, *SOUND], metrics=["grammar_errors", *CLASSES])
    assert [[name for name in CLASSES if row[name]] for row in report.per_caption] == [*FAULTY.values(), [], [], []]
    assert [row["grammar_errors"] for row in report.per_caption] == [1] * len(FAULTY) + [0] * len(SOUND)
    first = report.evidence("grammar_errors")[0]
    assert (first["rule"], first["class"], first["words"]) == ("PHRASE_REPETITION", "redundancy", "in a in a")


@pytest.mark.parametrize(
    "metric",
    [
        slow_unless(name in MODEL_FREE, name)
        for name in ("grammar_errors", "fluency", "dangling_endings", "wrong_articles")
    ],
)
@pytest.mark.parametrize("caption", ["a man riding a elephant", "a man with a"])
def test_casing_and_final_punctuation_do_not_count(metric, caption):
    assert len(set(values(metric, [caption, f"{caption.capitalize()}.", f"{caption.upper()}!", f"{caption} ."]))) == 1


@pytest.mark.slow
def test_a_caption_gets_the_same_findings_alone_as_in_a_request_with_others(monkeypatch):
    captions = [*FAULTY, *SOUND, "a man and", "and a dog", 'he said "a', "dogs"]
    together = score(captions, metrics="grammar_errors").evidence("grammar_errors")
    monkeypatch.setattr(grammar, "REQUEST_CHARACTERS", 1)
    assert score(captions, metrics="grammar_errors").evidence("grammar_errors") == together


@pytest.mark.slow
def test_a_long_text_is_checked_to_its_end():
    evidence = score(["A dog runs in the park. " * 200 + "It holds a apple."], metrics="grammar_errors").evidence(
        "grammar_errors"
    )
    assert [each["rule"] for each in evidence] == ["EN_A_VS_AN"]


@pytest.mark.slow
def test_every_rule_exists_and_is_in_the_docs():
    folder = grammar.LanguageTool().find()
    path = "org/languagetool/rules/en/grammar.xml"
    jar = next(folder.glob("language-en-*.jar"), None)
    xml = zipfile.ZipFile(jar).read(path) if jar else (folder / path).read_bytes()
    written_in_java = {"EN_A_VS_AN", "ENGLISH_WORD_REPEAT_RULE"}
    assert CLASS_OF.keys() - set(re.findall(r'id="(\w+)"', xml.decode())) == written_in_java
    page = (ROOT / "docs" / "reference" / "language.md").read_text(encoding="utf-8")
    for kind, rules in RULES.items():
        (row,) = re.findall(rf"^\| {kind} \|.*", page, re.MULTILINE)
        assert re.findall(r"`([A-Z0-9_]+)`", row) == rules.split()


@pytest.mark.slow
def test_silence_is_an_incomplete_sentence():
    with pytest.warns(CapwapWarning, match="empty caption"):
        report = score(["..."], metrics=["grammar_errors", "grammar_incomplete", "dangling_endings", "fluency"])
    assert list(report.values()) == [1, 1, 1, 0]


def test_dangling_endings():
    cut = ["a dog runs with a", "a plate of", "a cat and", "a man riding on", "a cat sleeping in", "a man in his."]
    whole = ["a dog runs", "a man with a red hat on", "sunlight shining in", "a bus going by", "a dog next to her"]
    assert values("dangling_endings", cut + whole) == [1] * len(cut) + [0] * len(whole)


def test_wrong_articles_go_by_sound_and_leave_what_is_unsure():
    wrong = ["a elephant", "an man", "with a umbrella", "a hour", "an uniform", "a unopened box", "an one-way street"]
    right = ["an elephant", "a unicorn", "an honest man", "a european car", "an onion", "a horse", "a utensil"]
    unsure = ["an suv", "a usb cable", "an x-ray", "an fbi agent", "an 8", "a herb", "vitamin a is good", "an élan"]
    assert values("wrong_articles", wrong + right + unsure) == [1] * len(wrong) + [0] * len(right + unsure)
    [finding] = score(["A man with a old dog."], metrics="wrong_articles").evidence("wrong_articles")
    assert finding["words"] == "a old"


@pytest.mark.slow
def test_wrong_articles_agrees_with_languagetool_on_human_captions():
    captions = [text for texts in list(coco_captions("val").values())[:300] for text in texts]
    # LanguageTool is sent lower case, and then takes "an suv" for an error.
    captions = [text for text in captions if not re.search(r"\b[Aa]n? [A-Z][A-Z.]", text)]
    report = score(captions, metrics=["wrong_articles", "grammar_article"])
    ours = {each["image_id"] for each in report.evidence("wrong_articles")}
    theirs = {each["image_id"] for each in report.evidence("grammar_article") if each["rule"] == "EN_A_VS_AN"}
    assert len(ours & theirs) >= max(0.9 * len(ours | theirs), 5)


@pytest.mark.slow
def test_fluency_is_one_over_the_perplexity():
    import torch

    model = load_model(DEFAULT_MODEL, "AutoModelForCausalLM", "cpu")
    ids = model.tokenizer("<|endoftext|>A man rides a horse on the beach.", return_tensors="pt").input_ids
    with torch.no_grad():
        expected = math.exp(-model.network(ids, labels=ids).loss)
    assert values("fluency", ["a man rides a horse on the beach"]) == [pytest.approx(expected, rel=1e-3)]


@pytest.mark.slow
def test_fluency_prefers_a_sentence_to_its_shuffled_words_and_to_a_loop():
    sentence, *others = values(
        "fluency",
        ["a man rides a horse on the beach", "beach the a on man horse rides a", "a horse " * 20, "dog " * 400],
    )
    assert sentence > max(others)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("metric", "module", "work"), [("fluency", fluency, "_score"), ("grammar_errors", grammar, "check")]
)
def test_a_caption_that_comes_again_in_a_later_batch_costs_nothing(monkeypatch, metric, module, work):
    calls, real = [], getattr(module, work)
    monkeypatch.setattr(module, work, lambda *given, **options: calls.append(given[-1]) or real(*given, **options))
    made = reward(metric)
    first = made(["a apple", "a dog runs"])
    assert made(["a dog runs", "a cat", "a apple"])[::2] == first[::-1]
    assert calls == [["A apple.", "A dog runs."], ["A cat."]]


@pytest.mark.slow
def test_a_special_token_in_a_caption_is_text():
    (finding,) = score(["a dog <|endoftext|>"], metrics="fluency", extract="none").evidence("fluency")
    assert finding["token"] != "<|endoftext|>"


@pytest.mark.slow
def test_a_model_that_sees_the_word_to_predict_is_refused(tmp_path):
    from transformers import BertConfig, BertForMaskedLM

    config = BertConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, vocab_size=50257
    )
    BertForMaskedLM(config).save_pretrained(tmp_path)
    load_model(DEFAULT_MODEL, "AutoModelForCausalLM", "cpu").tokenizer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="not a causal language model"):
        values(f"fluency:model={tmp_path}", ["a dog"])


def test_without_a_network_the_error_names_the_model_and_how_to_supply_it(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SetupError, match=r"capwap/absent.*hf download capwap/absent.*model= option"):
        values("fluency:model=capwap/absent", ["a dog"])
