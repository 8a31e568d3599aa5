import pytest
import torch
from transformers import T5Config, T5ForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from capwap_eval._models.chat.t5 import EncodedText

pytestmark = pytest.mark.slow

TEXT, QUESTIONS = list(range(5, 45)), [[7, 8, 9, 1], [20, 1], list(range(30, 49))]


def plainly(network, question):
    """transformers' own layers, with a bias that hides the question from the text."""
    tokens, encoder = torch.tensor([TEXT + question]), network.encoder
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(tokens.shape[1], tokens.shape[1]).clone()
    bias[:, :, : len(TEXT), len(TEXT) :] = -1e9
    states = encoder.embed_tokens(tokens)
    for block in encoder.block:
        states = block(states, position_bias=bias)[0]
    encoded = BaseModelOutput(encoder.final_layer_norm(states))
    return network(encoder_outputs=encoded, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]


@pytest.mark.parametrize("settings", [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}])
def test_questions_side_by_side_get_the_logits_of_transformers(settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 3}
    network = T5ForConditionalGeneration(T5Config(**sizes, **settings, decoder_start_token_id=0)).eval()
    with torch.inference_mode():
        expected = torch.stack([plainly(network, each) for each in QUESTIONS])
        assert not torch.allclose(expected[0], expected[1], atol=1e-3)
        torch.testing.assert_close(EncodedText(network, TEXT).first_logits(QUESTIONS), expected, atol=1e-4, rtol=1e-4)
