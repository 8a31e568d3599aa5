"""Small chat models with random weights, of several architectures, saved as transformers saves them."""

import string

import torch
import transformers as t
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL = """<pad> <end> <image> <fake_token_around_image> <global-img> <end_of_utterance> <|image_pad|> <|video_pad|>
    <|vision_start|> <|vision_end|>""".split()
TEMPLATE = """{% for turn in messages %}User: {% if turn.content is string %}{{ turn.content }}{% else %}\
{% for part in turn.content %}{{ part.text if part.type == 'text' else 'PICTURE' }}{% endfor %}{% endif %}<end>\
{% endfor %}Bot:"""
TEXT = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
VISION = TEXT | {"image_size": 32, "patch_size": 8}


def _tokenizer():
    """A token for each letter."""
    vocabulary = {token: n for n, token in enumerate([*SPECIAL, "<unk>", *string.printable])}
    letters = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    letters.pre_tokenizer, letters.decoder = pre_tokenizers.Split("", "isolated"), decoders.Fuse()
    return t.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<pad>", eos_token="<end>", extra_special_tokens=SPECIAL[2:]
    )


def _idefics3(tokenizer, text):
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
    template = TEMPLATE.replace("PICTURE", "<image>")
    processor = t.Idefics3Processor(t.Idefics3ImageProcessorPil(**sizes), tokenizer, 4, chat_template=template)
    config = t.Idefics3Config(vision_config=VISION, text_config=text, image_token_id=2, pad_token_id=0, scale_factor=2)
    return processor, config


def _llava(tokenizer, text):
    processor = t.LlavaProcessor(
        t.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE.replace("PICTURE", "<image>"),
    )
    vision, text = t.CLIPVisionConfig(**VISION), t.MistralConfig(**text, sliding_window=96)
    return processor, t.LlavaConfig(vision_config=vision, text_config=text, image_token_index=2)


def _qwen2_vl(tokenizer, text):
    template = TEMPLATE.replace("PICTURE", "<|vision_start|><|image_pad|><|vision_end|>")
    processor = t.Qwen2VLProcessor(t.Qwen2VLImageProcessorPil(), tokenizer, t.Qwen2VLVideoProcessor(), template)
    rope = {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 100.0}}
    vision = {"depth": 1, "embed_dim": 32, "hidden_size": 32, "num_heads": 2}
    tokens = {"image_token_id": 6, "video_token_id": 7, "vision_start_token_id": 8, "vision_end_token_id": 9}
    return processor, t.Qwen2VLConfig(text_config=text | rope, vision_config=vision, **tokens)


def save_chat_model(folder, kind):
    tokenizer = _tokenizer()
    text = TEXT | {"vocab_size": len(tokenizer), "num_key_value_heads": 1, "max_position_embeddings": 512}
    text |= {"pad_token_id": 0, "eos_token_id": 1, "bos_token_id": None}
    torch.manual_seed(0)
    if seeing := {"idefics3": _idefics3, "llava": _llava, "qwen2_vl": _qwen2_vl}.get(kind):
        companion, config = seeing(tokenizer, text)
        model = t.AutoModelForImageTextToText.from_config(config)
    else:
        companion, tokenizer.chat_template = tokenizer, TEMPLATE
        layers = {"layer_types": ["conv", "full_attention"]} if kind == "lfm2" else {}
        model = t.AutoModelForCausalLM.from_config(t.AutoConfig.for_model(kind, **text, **layers))
    with torch.no_grad():  # so that every token, and the picture, matter to the answer
        for parameter in model.parameters():
            parameter.add_(0.15 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    companion.save_pretrained(folder)
    return folder
