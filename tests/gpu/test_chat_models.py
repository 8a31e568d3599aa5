"""A local chat model's two verbs. These models are tiny even in the full check."""

import pytest

from capwap_eval.toolkit import Prompt, load_chat_model
from gpu.harness import full_check, on_cpu
from gpu.random_models import sentences
from tiny_chat_models import save_chat_model

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*(would not start its answer|wrote nothing)")]


@pytest.mark.parametrize("kind", ["idefics3", full_check("qwen2_vl"), full_check("llama")])
def test_chat_model(device, world, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("CAPWAP_CACHE_ANSWERS", "0")
    folder = str(save_chat_model(tmp_path, kind))
    pictures = [None if kind == "llama" else world.photos / f"{number}.png" for number in (1, 2)]
    prompts = [Prompt(text, picture, "Is it so? ") for picture in pictures for text in sentences(8, kind, longest=6)]

    def answers(name):
        model = load_chat_model(folder, name)
        return model.choose(prompts, ["yes", "no"]), model.write(prompts, max_tokens=4)

    (chances, replies), (expected_chances, expected_replies) = device.run(answers), on_cpu(answers)
    device.assert_close("probabilities", chances, expected_chances, "tf32")
    device.assert_mostly_equal("replies", replies, expected_replies, "tf32")
