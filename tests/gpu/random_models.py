"""Models with random weights in the shapes of the defaults, or tiny ones, and made-up texts for them to read."""

import math
import random
import string

import torch
import transformers

WORDS = """a the there is on in what where colour dog cat man woman horse sofa wall box field street grey black red
green blue yellow circle square triangle sleeps sits runs stands near under small large two three""".split()
PIECES = [
    *("[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]"),
    *dict.fromkeys([*WORDS, *string.ascii_lowercase, *".,?"]),
    *(f"##{letter}" for letter in string.ascii_lowercase),
]
TOKEN_IDS = {"pad_token_id": 1, "bos_token_id": 2, "eos_token_id": 3}
TINY_VOCABULARY = 1200


def sentences(count, seed, longest=16):
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(4, longest))) for _ in range(count)]


def save_tokenizer(folder, size):
    pieces = [*PIECES, *(f"w{number}" for number in range(size - len(PIECES)))]
    transformers.BertTokenizer(
        vocab={piece: index for index, piece in enumerate(pieces)},
        bos_token="[CLS]",
        eos_token="[SEP]",
        model_input_names=["input_ids", "attention_mask"],
    ).save_pretrained(folder)


class Models:
    """Each model is saved on first use, as in models["reader"], which gives its folder."""

    def __init__(self, folder, real_sizes):
        self.folder, self.real_sizes = folder, real_sizes

    def __getitem__(self, name):
        if not (folder := self.folder / name).exists():
            torch.manual_seed(0)
            model = getattr(self, f"_{name}")()
            model.save_pretrained(folder)
            if size := getattr(model.config.get_text_config(), "vocab_size", None):
                save_tokenizer(folder, size)
            if name in ("clip", "grid", "detector"):
                transformers.CLIPImageProcessorPil().save_pretrained(folder)
        return folder

    def vocabulary_size(self, real):
        return real if self.real_sizes else TINY_VOCABULARY

    def _shape(self, layers, width, heads, vocabulary=None):
        if not self.real_sizes:
            layers, width, heads = 2, 32, 2
        shape = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
        shape |= {"intermediate_size": 4 * width, "initializer_range": 0.6 / width**0.5}
        return shape | (TOKEN_IDS | {"vocab_size": self.vocabulary_size(vocabulary)} if vocabulary else {})

    def _roberta(self, layers, **more):
        shape = self._shape(layers, 768, 12, 50_265)
        return transformers.RobertaConfig(**shape, max_position_embeddings=514, type_vocab_size=1, **more)

    def _reader(self):
        """As deepset/roberta-base-squad2."""
        return _unsettled(transformers.RobertaForQuestionAnswering(self._roberta(12)))

    def _entailment(self):
        """As cross-encoder/nli-MiniLM2-L6-H768."""
        labels = dict(enumerate(("contradiction", "entailment", "neutral")))
        return _unsettled(transformers.RobertaForSequenceClassification(self._roberta(6, id2label=labels)))

    def _sentences(self):
        """As sentence-transformers/all-MiniLM-L12-v2."""
        return _unsettled(transformers.BertModel(transformers.BertConfig(**self._shape(12, 384, 12, 30_522))))

    def _generator(self):
        """As google/flan-t5-base."""
        shape = self._shape(12, 768, 12, 32_128)
        width, heads = shape["hidden_size"], shape["num_attention_heads"]
        config = transformers.T5Config(
            **{"d_model": width, "num_heads": heads, "d_kv": width // heads, "d_ff": width * 8 // 3},
            **{"num_layers": shape["num_hidden_layers"], "vocab_size": shape["vocab_size"], **TOKEN_IDS},
            feed_forward_proj="gated-gelu",
            decoder_start_token_id=TOKEN_IDS["pad_token_id"],
        )
        model = transformers.T5ForConditionalGeneration(config)
        with torch.no_grad():  # with few likely tokens there are few near ties, and answers end at different lengths
            model.lm_head.weight[len(PIECES) :] *= 0.1
            model.decoder.final_layer_norm.weight.normal_()  # or else each token predicts itself
        return model

    def _language(self):
        """As distilbert/distilgpt2."""
        model = _unsettled(transformers.GPT2LMHeadModel(transformers.GPT2Config(**self._shape(6, 768, 12, 50_257))))
        with torch.no_grad():  # about 7 nats a token, where disfluency is neither 0 nor 1
            _pin_first_channel(model.transformer.ln_f)
            model.lm_head.weight[len(PIECES) :, 0] = 7 - math.log(model.config.vocab_size)
        return model

    def _clip(self):
        """As openai/clip-vit-base-patch32."""
        config = transformers.CLIPConfig(
            text_config=self._shape(12, 512, 8, 49_408), vision_config=self._shape(12, 768, 12)
        )
        model = _unsettled(transformers.CLIPModel(config))
        with torch.no_grad():  # a shared direction, since clip_score turns a negative cosine into 0
            _pin_first_channel(model.text_model.final_layer_norm)
            _pin_first_channel(model.vision_model.post_layernorm)
            model.text_projection.weight[:, 0] = model.visual_projection.weight[:, 0] = 0.6
        return model

    def _grid(self):
        """As facebook/dinov2-small."""
        config = transformers.Dinov2Config(**self._shape(12, 384, 6), image_size=518, patch_size=14)
        return _unsettled(transformers.Dinov2Model(config))

    def _detector(self):
        """As facebook/detr-resnet-50."""
        small = {} if self.real_sizes else {"depths": [1] * 4, "hidden_sizes": [16] * 4, "embedding_size": 8}
        backbone = transformers.ResNetConfig(out_features=["stage4"], **small)
        small = {} if self.real_sizes else {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1}
        model = transformers.DetrForObjectDetection(
            transformers.DetrConfig(backbone_config=backbone, num_labels=91, **small)
        )
        torch.nn.init.normal_(model.model.query_position_embeddings.weight)  # so that the objects differ
        return _unsettled(model)


def _unsettled(model):
    """Fresh biases are 0 and fresh norms are 1, which would hide their loss."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.02 * torch.randn_like(parameter))
    return model


def _pin_first_channel(norm):
    """The norm's first output is then always 1, so the next layer's first column acts as a bias."""
    norm.weight[0], norm.bias[0] = 0, 1
