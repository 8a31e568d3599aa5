"""Small question-answering models with random weights, saved as transformers saves them."""

import string

import torch
from transformers import AutoConfig, AutoModelForQuestionAnswering, BertTokenizer

WORDS = "a black dog sleeps on red sofa cat sits in box what colour is the where".split()
VOCABULARY = [
    *("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"),
    *dict.fromkeys([*WORDS, *string.ascii_lowercase, *".,?"]),
    *(f"##{letter}" for letter in string.ascii_lowercase),
]
PAIRS = [
    ("What colour is the sofa?", "A black dog sleeps on a red sofa."),
    ("What colour is the box?", "A black cat sits in a red box."),
    ("Where is the cat?", "A kitten sits in a basket, on a rug."),
    ("What?", "Dog."),
]


def save_tiny_model(folder, kind="bert", seed=0, head=AutoModelForQuestionAnswering, **settings):
    # The feed-forward block is wider than one slice of the exported graph, and not a multiple of it.
    sizes = {"hidden_dim" if kind == "distilbert" else "intermediate_size": 800, "max_position_embeddings": 64}
    config = AutoConfig.for_model(
        kind,
        vocab_size=len(VOCABULARY),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        pad_token_id=VOCABULARY.index("[PAD]"),
        **sizes | settings,
    )
    torch.manual_seed(seed)
    model = head.from_config(config)
    with torch.no_grad():  # fresh biases are 0 and fresh norms are 1, which would hide their loss
        for parameter in model.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    inputs = ["input_ids", "attention_mask", *([] if kind == "distilbert" else ["token_type_ids"])]
    vocabulary = {token: index for index, token in enumerate(VOCABULARY)}
    BertTokenizer(vocab=vocabulary, do_lower_case=True, model_input_names=inputs).save_pretrained(folder)
    return folder
