import pickle

import pytest
from PIL import Image

from capwap_eval import CapwapWarning, InputError, reward
from capwap_eval.adapters import TRLReward
from support import MODEL_FREE, REFERENCES, LastWordReader

TRAINERS_OWN = {"prompts": ["Describe."] * 2, "completion_ids": [[1], [2]], "trainer_state": object()}


def test_data_comes_from_the_columns_and_others_are_ignored():
    function = TRLReward({"rouge_l": 1, "answer_present": 2}, columns={"references": "captions"})
    columns = {"captions": [["a dog"], ["a cat"]], "question": ["Who?"] * 2, "answer": ["dog", "cat"], "other": [1, 2]}
    assert function(completions=["a dog", "bird"], **columns, **TRAINERS_OWN) == [3, 0]
    assert function.__name__ == "rouge_l_answer_present"


def test_a_rewards_own_data_is_found_by_the_id_column():
    function = TRLReward(reward("rouge_l", references=REFERENCES), name="overlap")
    assert function(completions=[REFERENCES[1][0]] * 2, image_id=[1, 2], references=[["no"]] * 2) == [
        1,
        pytest.approx(0.2),
    ]
    assert function(completions=["no"], references=[["no"]]) == [1]
    assert pickle.loads(pickle.dumps(function)).__name__ == "overlap"


def test_a_field_comes_from_its_column():
    def has_word(caption, word):
        return float(word in caption)

    assert TRLReward(has_word)(completions=["a dog", "a dog"], word=["dog", "cat"]) == [1, 0]


@pytest.mark.parametrize(
    "completion",
    [
        [{"role": "assistant", "content": "a dog"}],
        [{"role": "assistant", "content": "hm"}, {"role": "assistant", "content": [{"type": "text", "text": "a dog"}]}],
        [{"role": "assistant", "content": "a dog"}, {"role": "tool", "content": "done"}],
    ],
)
def test_a_conversation_gives_the_assistants_last_words(completion):
    assert TRLReward("rouge_l")(completions=[completion], references=[["a dog"]]) == [1]


@pytest.mark.parametrize(
    "extract", ["<caption>(.*?)</caption>", lambda text: text.partition("<caption>")[2][:5] or None]
)
def test_a_completion_is_cut_down_to_its_caption_and_one_without_gets_the_worst(extract):
    function = TRLReward("chair_i", extract=extract)
    completions = ["<think>A cat?\n</think><caption>a\ndog</caption>", "a dog"]
    assert function(completions=completions, objects=[["dog"]] * 2) == [0, -1]


def test_an_endless_completion_does_not_end_the_run():
    with pytest.warns(CapwapWarning, match="reads only the first"):
        assert TRLReward("length")(completions=["word " * 50_000]) == [20_000]


@pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")
def test_no_content_of_a_completion_ends_the_run():
    inputs = {"qa_pairs": {1: [("Who?", "dog")]}, "objects": {1: ["dog"]}, "train_captions": ["a dog"]}
    made = reward(MODEL_FREE, references=REFERENCES, strict=True, **inputs)
    texts = [
        "a dog \ud83d",
        "['a dog', 'a cat']",
        "\0",
        "\u0344" * 200_000,
        "<think>" * 20_000,
        __file__,
        "Ein Hund bellt.",
    ]
    texts += ["\u4e00\u53ea\u72d7\u5728\u8349\u5730\u4e0a\u8dd1\u3002", [], [{"role": "assistant", "tool_calls": []}]]
    for extract in (None, "plain", "none"):
        assert len(TRLReward(made, extract=extract)(completions=texts, image_id=[1] * len(texts))) == len(texts)
    assert TRLReward("rouge_l")(completions=["\ud83d"], references=[["a dog"]]) == [0]
    assert TRLReward("answer_present")(completions=["a dog \ud83d"], question=["Who?"], answer=["dog"]) == [1]


def test_reasoning_is_cut_by_default_with_one_warning():
    function, call = TRLReward("chair_s"), {"completions": ["<think>A cat?</think> A dog."], "objects": [["dog"]]}
    with pytest.warns(CapwapWarning, match="dropped from 1 caption"):
        assert function(**call) == [0]
    assert function(**call) == [0]
    assert TRLReward("chair_s", extract="none")(**call) == [-1]
    assert TRLReward(reward("chair_s", extract="none"))(**call) == [-1]
    assert TRLReward(reward("chair_s", extract="<think>(.*)<"), extract="</think>(.*)")(**call) == [0]


def test_completions_may_come_by_position_and_any_other_call_is_refused():
    function, references = TRLReward("rouge_l"), [["a dog"]]
    assert function(["a dog"], references=references) == [1]
    assert function(["Describe."], ["a dog"], references=references) == [1]
    assert function(["Describe."], completions=["a dog"], references=references) == [1]
    assert function(completions=[]) == []
    calls = [
        lambda: function(data_source="coco", solution_str="a dog", ground_truth="a dog"),
        lambda: function("coco", "a dog", "a dog", {}),
        lambda: function(prompts=["a dog"], references=references),
        lambda: function("a dog", references=references),
    ]
    for call in calls:
        with pytest.raises(InputError, match="takes a list of completions"):
            call()


@pytest.mark.parametrize(
    ("metric", "columns"),
    [
        ("rouge_l", {"references": [None, ["a dog"]]}),
        ("rouge_l", {"references": [[""], ["a dog"]]}),
        ("rouge_l", {"references": [[None], ["a dog", None]]}),
        ("answer_present", {"question": ["Which letter?", "Who?"], "answer": ["a", "dog"]}),
        ("answer_present", {"question": [None, "Who?"], "answer": [None, "dog"]}),
        ("answer_present", {"qa_pairs": [[{"question": None, "answers": None}], [("Who?", "dog")]]}),
        ("object_recall", {"objects": [None, ["dog"]]}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be used")
def test_a_row_without_its_input_gets_none_on_request(metric, columns):
    function = TRLReward(metric, skip_missing=True)
    assert function(completions=["a dog"] * 2, **columns) == [None, 1]
    assert function(completions=["a dog"], **{name: cells[:1] for name, cells in columns.items()}) == [None]
    with pytest.raises(InputError, match="pass skip_missing=True"):
        TRLReward(metric)(completions=["a dog"] * 2, **columns)
    with pytest.raises(InputError, match="none were given"):
        function(completions=["a dog"])


def test_rows_of_other_images_are_skipped_and_every_part_is_still_logged():
    logged = {}
    function = TRLReward(reward(["rouge_l", "length"], references=REFERENCES), skip_missing=True, name="r")
    call = {"completions": [REFERENCES[1][0]] * 3, "log_metric": logged.__setitem__}
    assert function(image_id=[None, 1, 7], **call) == [None, 6, None]
    assert logged == {"rewards/r/rouge_l": 1, "rewards/r/length": 5}
    assert function(image_id=[7] * 3, **call) == [None] * 3
    assert logged["rewards/r/length"] == pytest.approx(float("nan"), nan_ok=True)


def test_a_preset_is_logged_under_its_name():
    made = reward({"capwap": 1, "length": 0.1}, reader=LastWordReader())
    assert TRLReward(pickle.loads(pickle.dumps(made))).__name__ == "capwap_length"
    assert TRLReward("chair").__name__ == "chair"


def test_pictures_come_from_the_list_of_each_row():
    def width(caption, image):
        return image.width

    small, large = Image.new("RGB", (2, 2)), Image.new("RGB", (5, 2))
    assert TRLReward(width)(completions=["a", "b"], images=[[small], [large]]) == [2, 5]
    assert TRLReward(width)(completions=["a", "b"], images=[[small], []], image=[large, large]) == [2, 5]
    assert TRLReward(width, skip_missing=True)(completions=["a", "b"], images=[[], [large]]) == [None, 5]
    with pytest.raises(InputError, match="a list of 2 pictures"):
        TRLReward(width)(completions=["a"], images=[[small, large]])


def test_columns_reach_inside_a_cell_and_a_choice_is_looked_up():
    rows = {"completions": ["a dog"], "meta": [{"gold": ["a dog"]}]}
    assert TRLReward("rouge_l", columns={"references": "meta.gold"})(**rows) == [1]
    assert TRLReward(reward("rouge_l", columns={"references": "meta.gold"}))(**rows) == [1]
    assert TRLReward("answer_present")(question=["Who?"], choices=[["dog", "cat"]], answer=["A"], **rows) == [1]


def test_mistakes_in_the_columns_are_named():
    with pytest.raises(InputError, match=r"'referenes'.*Did you mean 'references'"):
        TRLReward("rouge_l", columns={"referenes": "captions"})
    with pytest.raises(InputError, match=r"no column 'captions'.*\['refs'\]"):
        TRLReward("rouge_l", columns={"references": "captions"})(completions=["a dog"], refs=[["a dog"]])


@pytest.mark.slow
def test_grpo_learns_from_it(tmp_path):
    import torch
    from datasets import Dataset
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast
    from trl import GRPOConfig, GRPOTrainer

    words = "<end> <pad> describe a dog runs cat bus red on sky tree".split()
    backend = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, "<pad>"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="<end>", pad_token="<pad>")
    torch.manual_seed(0)
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=len(words), n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    )
    rows = [{"prompt": "describe", "image_id": 7, "references": ["a dog runs"], "objects": ["dog"]}] * 40
    settings = GRPOConfig(
        output_dir=str(tmp_path),
        max_steps=20,
        learning_rate=1e-2,
        per_device_train_batch_size=32,
        num_generations=16,
        max_completion_length=4,
        logging_steps=1,
        use_cpu=True,
        bf16=False,
        report_to="none",
        save_strategy="no",
    )
    function = TRLReward({"rouge_l": 1, "chair_i": 0.5}, name="caption")
    trainer = GRPOTrainer(model, function, settings, train_dataset=Dataset.from_list(rows), processing_class=tokenizer)
    trainer.train()
    first, *_, last = [step for step in trainer.state.log_history if "rewards/caption/mean" in step]
    assert last["rewards/caption/mean"] > first["rewards/caption/mean"] + 0.3
    assert last["rewards/caption/rouge_l"] + last["rewards/caption/chair_i"] == pytest.approx(
        last["rewards/caption/mean"], abs=1e-5
    )
