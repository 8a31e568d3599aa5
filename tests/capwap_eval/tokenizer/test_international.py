import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.agreement.languages import METRICS, TOKENIZERS, captions_in, ngram_figures
from capwap_eval import InputError, score
from capwap_eval.toolkit import tokenize
from support import real_data

SPACED = {
    "Ein Mädchen überquert die Straße.": "ein mädchen überquert die straße",
    "Příliš žluťoučký kůň, běží.": "příliš žluťoučký kůň běží",
    "Собака бежит по траве.": "собака бежит по траве",
    "كَلْبٌ يجري على العشب": "كَلْبٌ يجري على العشب",
    "कुत्ता घास पर दौड़ता है": "कुत्ता घास पर दौड़ता है",
    "개가 잔디 위를 달린다.": "개가 잔디 위를 달린다",
}


@pytest.mark.parametrize("tokenizer", ["ptb", "intl", "zh"])
@pytest.mark.parametrize("text", SPACED)
def test_every_tokenizer_keeps_words_whole_in_scripts_with_spaces(text, tokenizer):
    assert tokenize(text, tokenizer) == SPACED[text].split()


@pytest.mark.parametrize(
    ("text", "tokenizer", "tokens"),
    [
        ("穿T恤的人\uff0c拿着iPhone 15和3.5个T-shirt。", "zh", "穿 t 恤 的 人 拿 着 iphone 15 和 3.5 个 t-shirt"),
        ("「犬」がコーヒーを飲む\uff01", "zh", "犬 が コ ー ヒ ー を 飲 む"),
        ("\uff21\uff22\uff11\uff0c\uff12\U00020bb7", "zh", "ab1 2 \U00020bb7"),
        ("สุนัขวิ่ง", "zh", "สุ นั ข วิ่ ง"),
        ("一只 狗\u3002", "intl", "一只 狗"),
        ("कल-परसों आओ।", "intl", "कल-परसों आओ"),
        ("كلب\u060c قط\u061f", "intl", "كلب قط"),
        ("می\u200cرود", "intl", "میرود"),
        ("\u201eHalt\u201c ¿qué? l\u2019eau **Coke™** 🐶", "intl", "halt qué l eau coke"),
    ],
)
def test_punctuation_goes_and_only_scripts_without_spaces_are_split(text, tokenizer, tokens):
    assert tokenize(text, tokenizer) == tokens.split()


@given(st.text(), st.sampled_from(["intl", "zh"]))
def test_a_token_has_no_space_and_starts_with_a_letter_or_digit(text, tokenizer):
    assert all(token.split() == [token] and token[0].isalnum() for token in tokenize(text, tokenizer))


def test_an_unknown_tokenizer_lists_the_choices():
    with pytest.raises(InputError, match="ptb, intl, zh"):
        tokenize("a dog", "char")


def test_the_metrics_that_count_words_take_the_option():
    expected = {"bleu_1": 0, "length": 3, "vocabulary_size": 5, "vocabulary_coverage": 0.75, "novel_sentences": 0}
    metrics = {name: f"{name}:tokenizer=zh" for name in expected}
    assert dict(
        score(["狗在跑。"], references=[["猫睡觉了。"]], train_captions=["狗在跑"], metrics=metrics)
    ) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("language", TOKENIZERS)
def test_real_captions_get_the_oracles_scores_and_beat_a_shuffled_control(language):
    figures = ngram_figures(captions_in(real_data("human/flickr8k_languages.jsonl"), language), TOKENIZERS[language])
    found = figures[TOKENIZERS[language]]
    assert found["own"] == pytest.approx(figures["oracle"], abs=1e-9)
    assert all(found["own"][name] > 2 * found["shuffled"][name] for name in METRICS)
    assert (found["warns"], figures["ptb"]["warns"]) == (False, language == "zh")
