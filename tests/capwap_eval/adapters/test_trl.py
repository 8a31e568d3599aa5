import pickle

import pytest

from capwap_eval import InputError, reward
from capwap_eval.adapters import TRLReward
from support import REFERENCES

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
    assert TRLReward("length")(completions=["word " * 50_000]) == [20_000]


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
