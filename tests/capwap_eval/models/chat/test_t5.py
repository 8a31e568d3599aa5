import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration

from capwap_eval._models.chat import t5

pytestmark = pytest.mark.slow

PROMPTS = [[7, 8, 9, 1], [20, 1], list(range(30, 49)), list(range(2, 50)) * 4, [1]]


def plainly(network, prompt):
    return network(input_ids=torch.tensor([prompt]), decoder_input_ids=torch.tensor([[0]])).logits[0, 0]


@pytest.mark.parametrize("settings", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
@pytest.mark.parametrize("tokens", [10, 1000])
def test_prompts_side_by_side_get_the_logits_of_transformers(settings, tokens, monkeypatch):
    monkeypatch.setattr(t5, "ENCODED_TOKENS", tokens)
    monkeypatch.setattr(t5, "DECODED_TOKENS", 3 * tokens)
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3}
    network = T5ForConditionalGeneration(T5Config(**sizes, **settings, decoder_start_token_id=0)).eval()
    with torch.inference_mode():
        expected = torch.stack([plainly(network, each) for each in PROMPTS])
        assert not torch.allclose(expected[0], expected[1], atol=1e-3)
        torch.testing.assert_close(t5.first_logits(network, PROMPTS), expected, atol=1e-4, rtol=1e-4)
