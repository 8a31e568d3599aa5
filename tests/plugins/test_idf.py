import gzip
import json
import pickle
from pathlib import Path

import pytest

from benchmarks.coco_captions import coco_captions
from capwap_eval import CapwapWarning, InputError, reward, score
from capwap_plugins.ngrams import save_idf
from capwap_plugins.ngrams.idf import COCO_TABLE, coco_table, load_idf
from support import values

TRAINING = {
    1: ["a dog runs on grass", "a brown dog"],
    2: ["a dog runs on sand"],
    3: ["a cat sleeps on grass"],
    4: ["two cats"],
}
CAPTIONS = {1: "a dog runs on snow", 2: "a dog runs", 3: "a cat on grass", 4: "two dogs"}
# Written by the first release, from TRAINING. It must open in every later one: never write it again.
VERSION_1 = Path(__file__).with_name("idf_v1.json")


def cider(options):
    return [row["it"] for row in score(CAPTIONS, references=TRAINING, metrics={"it": f"cider:{options}"}).per_caption]


@pytest.mark.filterwarnings("ignore:cider weighs n-grams by only")
@pytest.mark.parametrize("eos", ["true", "false"])
@pytest.mark.parametrize("name", ["table.json", "a, b.json.gz", None])
def test_a_saved_table_gives_the_scores_of_its_corpus(tmp_path, name, eos):
    if name:
        save_idf(TRAINING, tmp_path / name)
    assert cider(f'eos={eos},idf="{tmp_path / name if name else VERSION_1}"') == pytest.approx(cider(f"eos={eos}"))


@pytest.mark.slow
def test_the_shipped_table_is_small_and_is_that_of_the_coco_training_captions(tmp_path):
    assert COCO_TABLE.stat().st_size < 3e6
    save_idf(coco_captions("train"), tmp_path / "table.json")
    assert gzip.decompress(COCO_TABLE.read_bytes()) == (tmp_path / "table.json").read_bytes()


def test_the_shipped_table_passes_the_checks_that_it_is_spared():
    assert load_idf(COCO_TABLE).digest == coco_table().digest


def test_a_table_without_shared_ngrams_weighs_all_alike(tmp_path):
    save_idf([["a dog"], ["two cats"]], tmp_path / "table.json")
    assert values(f"cider:idf={tmp_path / 'table.json'}", ["a dog"], ["a dog"]) == [pytest.approx(5)]


def test_the_signature_tells_two_tables_of_one_name_apart(tmp_path):
    signatures = []
    for training in (TRAINING, TRAINING | {5: ["a dog"]}):
        save_idf(training, tmp_path / "table.json")
        signatures.append(
            score(CAPTIONS, references=TRAINING, metrics=f"cider:idf={tmp_path / 'table.json'}").signature
        )
    assert signatures[0] != signatures[1]


def test_a_reward_pickles_without_the_table():
    assert len(pickle.dumps(reward("cider:idf=coco"))) < 5000


def repeat_a_bigram(table):
    bigrams = table["ngrams"][1]
    count = len(bigrams["last_words"])
    bigrams.update(continuations=[count] + [0] * (len(table["words"]) - 1), last_words=[0] * count)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.update(format_version=2), "format version 2.*Upgrade"),
        (lambda table: table.update(format="other"), "not an IDF table"),
        (lambda table: table.update(images="4"), "damaged: images"),
        (lambda table: table["words"].append("a"), "damaged: words"),
        (repeat_a_bigram, "damaged: the order of last_words"),
        (lambda table: table["ngrams"].pop(), "damaged: ngrams"),
        (lambda table: table["ngrams"][0]["images"].__setitem__(0, 99), "damaged: ngrams/0/images"),
        (lambda table: table["ngrams"][1]["last_words"].__setitem__(0, -1), "damaged: ngrams/1/last_words"),
        (lambda table: table["ngrams"][2]["continuations"].pop(), "damaged: ngrams/2/continuations"),
    ],
)
def test_a_damaged_table_is_refused_by_name(tmp_path, spoil, message):
    table = json.loads(VERSION_1.read_text())
    spoil(table)
    (tmp_path / "table.json").write_text(json.dumps(table))
    with pytest.raises(InputError, match=f"table.json.*{message}"):
        cider(f"idf={tmp_path / 'table.json'}")


def test_a_pickle_is_never_opened_and_a_typo_lists_the_choices(tmp_path):
    (tmp_path / "coco-train.p").write_bytes(pickle.dumps({"document_frequency": {}}))
    with pytest.raises(InputError, match="pickle"):
        cider(f"idf={tmp_path / 'coco-train.p'}")
    with pytest.raises(InputError, match="corpus, coco or the path"):
        cider("idf=COCO")


def test_saving_refuses_one_image_and_its_own_input(tmp_path):
    with pytest.raises(InputError, match="references differ"):
        save_idf([["a dog"]], tmp_path / "table.json")
    (tmp_path / "references.json").write_text(json.dumps(TRAINING))
    with pytest.raises(InputError, match="overwrite"):
        save_idf(tmp_path / "references.json", tmp_path / "references.json")
    assert [path.name for path in tmp_path.iterdir()] == ["references.json"]


def test_a_table_is_not_used_silently_with_another_tokenizer(tmp_path):
    chinese = {1: ["一只狗在跑。"], 2: ["一只猫在睡觉。"]}
    save_idf(chinese, tmp_path / "zh.json", tokenizer="zh")
    assert values(f"cider:idf={tmp_path / 'zh.json'},tokenizer=zh", chinese[1], chinese[1]) == [pytest.approx(10)]
    for options in (f"idf={tmp_path / 'zh.json'}", "idf=coco,tokenizer=zh", f"idf={VERSION_1},tokenizer=intl"):
        with pytest.raises(InputError, match=r"was counted with the tokenizer .* save_idf"):
            cider(options)
    with pytest.warns(CapwapWarning, match="tokenizer ptb, not none"):
        assert cider("idf=coco,tokenizer=none") == cider("idf=coco")
    assert cider(f"idf={VERSION_1},tokenizer=none") == cider(f"idf={VERSION_1}")  # it may have had either
