import json
import sys
from pathlib import Path

import pytest

from benchmarks.agreement.languages import english_texts, foreign_texts, warning_counts
from capwap_eval import CapwapWarning, InputError, Metric, PluginError, metric, reward, score
from capwap_eval._core.evaluator import Evaluator, Settings
from capwap_eval._core.languages import LanguageCheck, foreign_example
from capwap_eval._inputs.examples import Example
from capwap_eval._models.reader.loading import DEFAULT_READER
from capwap_eval.bench._main import main
from capwap_eval.toolkit import load_metrics
from support import LastWordReader, real_data, run

GERMAN, CHINESE = "Ein Mann bat um Hilfe an der Straße.", "一只狗在草地上跑。"
# Both lists are model-written.
FOREIGN = f"""{GERMAN}
    ein mann bat um hilfe an der strasse
    EIN MANN STEHT AUF DER STRASSE
    Ein Hund rennt.
    Zwei Hunde im Schnee.
    Ein Schild mit der Aufschrift „The end of the road“ steht am Weg.
    "Ein Kind spielt im Garten."
    Un chien court.
    Le chat dort sur le canapé.
    Un perro corre por la playa.
    Un cane corre sul prato.
    Um cachorro corre na praia.
    A menina brinca com o cachorro na praia.
    Een hond rent op het gras.
    En hund springer på gräset.
    Pes běží po trávě.
    Pies biegnie po trawie.
    Bir köpek çimlerde koşuyor.
    Seekor anjing berlari di rumput.
    Một con chó đang chạy.
    Собака бежит.
    كلب يجري على العشب
    一只Corgi在草地上跑""".split("\n    ")
ENGLISH = """dog
    man in bed
    van in garden
    die cast toy car
    a a a a a a
    la la la la la la
    un un un dog <unk> <unk>
    pizza pasta lasagna risotto tiramisu
    Pizza, pasta, lasagna, risotto, tiramisu.
    banana orange kiwi mango papaya guava lemon
    bratwurst, sauerkraut, pretzel, schnitzel
    spaghetti alla carbonara
    Chili con carne.
    homemade chili con carne
    arroz con pollo dinner plate
    coq au vin, pico de gallo, crème brûlée, pain au chocolat
    crème brûlée éclair macaron croissant
    a jalapeño quesadilla
    a bowl containing phở bò and bánh mì
    Tacos al pastor served in a taqueria.
    Angela Merkel meets François Hollande
    Antonín Dvořák conducts Bedřich Smetana
    Penélope Cruz visits Plaza de la Constitución
    Tourists admire Plaza de la Virgen de los Reyes
    Museo del Prado, Madrid
    Cathédrale Notre-Dame de Paris
    rio de janeiro beach sunset
    Los Angeles skyline
    las vegas casino lights
    El Capitan towers over Yosemite
    UNO cards scattered everywhere
    A sign says "Bitte nicht auf dem Rasen gehen, danke für Ihr Verständnis".
    A sign that says Défense de fumer dans les couloirs de la gare
    a banner: 'Bienvenue à la fête de la musique'
    Neon letters “欢迎光临\uff0c请慢走。” glow
    A storefront reading 欢迎光临本店请慢走
    a 寿司 platter
    🐶 🐶 🐶
    12 34 56""".split("\n    ")


def check(metrics, captions, references=None, **settings):
    """As a run does, but with no model loaded."""
    made = LanguageCheck(Evaluator(load_metrics(metrics), {}, (), Settings.checked(**settings)))
    made([Example(each, references=references) for each in captions])
    return made


def test_one_foreign_sentence_is_told_from_awkward_english():
    assert [text for text in FOREIGN if not foreign_example([text])] == []
    assert [text for text in ENGLISH if foreign_example([text])] == []


def test_a_metric_for_english_warns_once_and_keeps_its_number():
    with pytest.warns(CapwapWarning, match="not in English.*Ein Mann.*chair_s, wrong_articles are for") as caught:
        report = score([GERMAN], objects=[["person"]], metrics=["chair_s", "length", "wrong_articles"])
    assert (dict(report), len(caught)) == ({"chair_s": 1, "length": 8, "wrong_articles": 1}, 1)


def test_a_stray_caption_is_passed_over_but_a_part_of_the_set_is_not():
    check("chair_s", ["a dog on grass"] * 999 + [GERMAN])
    with pytest.warns(CapwapWarning, match="not in English"):
        check("chair_s", ["a dog on grass"] * 700 + [GERMAN] * 300)


def test_references_count_for_the_metrics_that_read_them():
    check("grammar_article", ["a dog"], (GERMAN,))
    with pytest.warns(CapwapWarning, match="the references are not in English.* and meteor is"):
        check(["grammar_article", "meteor"], ["a dog"], (GERMAN,))


@pytest.mark.parametrize(("metrics", "foreign"), [("chair_s", GERMAN), ("bleu_1", CHINESE)])
def test_batches_are_checked_until_the_first_warning_and_strict_refuses(metrics, foreign):
    made = check(metrics, ["a dog on grass"])
    with pytest.warns(CapwapWarning) as caught:
        for _ in range(3):
            made([Example(foreign)])
    assert len(caught) == 1
    with pytest.raises(InputError, match="Some of the captions"):
        check(metrics, [foreign], strict=True)


@pytest.mark.parametrize("name", ["semantic_similarity", "entailment", "disfluency"])
def test_a_model_that_the_user_chose_is_not_taken_for_english(name):
    check(f"{name}:model=some/multilingual", [GERMAN])
    with pytest.warns(CapwapWarning, match=f"{name} is for English"):
        check(name, [GERMAN])


def test_nor_is_a_reader_or_an_idf_or_a_blend_of_their_own(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "blend")
    reader = LastWordReader()
    check(["qa_f1", "answer_present", "cider", "blend:weights=blend_v1.json"], [GERMAN], reader=reader)
    reader.signature = {"model": DEFAULT_READER}
    with pytest.warns(CapwapWarning, match="qa_f1, cider:idf=coco, blend are for English"):
        check(["qa_f1", "cider:idf=coco", "blend"], [GERMAN], reader=reader)
    with pytest.warns(CapwapWarning, match="rouge_l:tokenizer=zh"):
        check("blend:weights=blend_v1.json", [CHINESE])


def test_chinese_keeps_pycocoevalcaps_number_with_a_warning_that_names_the_option():
    with pytest.warns(CapwapWarning, match="bleu_1, length wrong.*bleu_1:tokenizer=zh") as caught:
        report = score([CHINESE], references=[["两个女人喝咖啡。"]], metrics=["bleu_1", "length"])
    assert (report["bleu_1"], len(caught)) == (pytest.approx(0.5), 1)


@pytest.mark.parametrize(
    ("text", "tokenizer", "advice"),
    [
        ("犬が走っている", "ptb", "zh"),
        ("สุนัขวิ่งบนหญ้า", "ptb", "zh"),
        (CHINESE, "none", "zh"),
        (CHINESE, "intl", "zh"),
        ("一只 狗 在 跑 。", "ptb", "zh"),
        ("कुत्ता दौड़ता है।", "ptb", "intl"),
        ("一只 狗 在 跑", "ptb", None),
        ("一只 狗 在 跑 。", "none", None),
        (CHINESE, "zh", None),
        ("Собака бежит.", "ptb", None),
        (GERMAN, "ptb", None),
        ("A sign that says “欢迎光临。”", "ptb", None),
    ],
)
def test_a_tokenizer_warns_only_of_text_that_it_misreads(text, tokenizer, advice, recwarn):
    check(f"rouge_l:tokenizer={tokenizer}", [text])
    assert [str(each.message).rpartition("=")[2] for each in recwarn] == ([f"{advice}."] if advice else [])


def test_a_plugin_declares_it_and_the_list_shows_it(capsys):
    metric("mine", english_only=True)(lambda caption: 1)
    with pytest.warns(CapwapWarning, match="mine is for English"):
        score([GERMAN], metrics="mine")
    assert main(["metrics", "--format", "json"]) == 0
    listed = {name: each["english_only"] for name, each in json.loads(capsys.readouterr().out)["metrics"].items()}
    assert [listed[name] for name in ("mine", "spice", "qa_f1", "fluency", "cider", "length")] == [True] * 4 + [
        False
    ] * 2
    with pytest.raises(PluginError, match="english_only must be True or False"):
        metric(type("Odd", (Metric,), {"name": "odd", "english_only": "yes", "measure": len}))


def test_english_and_the_ngrams_do_not_load_the_identifier():
    program = f"""import sys; from capwap_eval import score
score({ENGLISH[:3]!r}, objects=[["dog"]] * 3); score([{GERMAN!r}], references=[["Ein Mann"]], metrics="bleu_1")
print("py3langid" in sys.modules)"""
    assert run(sys.executable, "-c", program).stdout.split() == ["False"]


@pytest.mark.slow
def test_real_english_never_warns_and_real_foreign_batches_always_do():
    for name, texts in english_texts(real_data("")).items():
        assert (name, warning_counts(texts[::5])["warned_alone"]) == (name, 0)
    for texts in foreign_texts(real_data("human/flickr8k_languages.jsonl")).values():
        counts = warning_counts(texts)
        assert counts["warned_batches"] == counts["batches"]
        assert counts["warned_alone"] > 0.9 * counts["texts"]


@pytest.mark.parametrize(("name", "foreign"), [("chair_s", GERMAN), ("rouge_l", CHINESE)])
def test_a_reward_warns_once(name, foreign):
    made = reward(name, references={1: ["a dog"]})
    made(["a dog"], [1])
    with pytest.warns(CapwapWarning, match=name) as caught:
        assert made([foreign], [1]) == made([foreign], [1])
    assert len(caught) == 1
