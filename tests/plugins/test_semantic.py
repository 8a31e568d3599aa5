import string

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError, correlate, reward, score
from capwap_eval._base.text import clean_text
from capwap_eval.testing import check_metric
from capwap_eval.toolkit import load_model
from capwap_plugins._batches import TextCache
from capwap_plugins.semantic import entailment, similarity
from capwap_plugins.semantic.entailment import LONGEST_CLAIM, claims_of
from support import LONG_MARKDOWN, real_data, values
from tiny_models import save_tiny_model

REFERENCES = ["A dog is sleeping on a red couch.", "A black dog on a sofa in a living room."]
DESCRIPTION = [
    "A woman in a yellow raincoat is walking a small white dog along a wet city street.",
    "She is holding a black umbrella over her head with her left hand.",
    "A red bus is waiting at a stop on the other side of the road.",
    "Several people are standing in a line beside the bus.",
    "Tall brick buildings rise on both sides of the street.",
    "The sky above the buildings is gray and full of clouds.",
    "A bicycle is leaning against a lamp post near the corner.",
    "There are puddles of water on the sidewalk in front of the woman.",
]


@pytest.mark.slow
def test_similarity_is_the_cosine_of_mean_pooled_embeddings():
    network = transformers.AutoModel.from_pretrained(similarity.DEFAULT_MODEL)
    tokenizer = transformers.AutoTokenizer.from_pretrained(similarity.DEFAULT_MODEL)
    with torch.no_grad():
        means = [
            network(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in ["A puppy naps.", *REFERENCES]
        ]
    own, *theirs = (each / each.norm() for each in means)
    expected = torch.cosine_similarity(own, sum(theirs), dim=0).item()
    assert values("semantic_similarity", ["a puppy naps"], REFERENCES) == [pytest.approx(expected, abs=1e-5)]


@pytest.mark.slow
def test_alignment_tells_saying_too_much_from_saying_too_little():
    captions = ["A dog.", "A black dog is sleeping on a red couch with a giraffe."]
    report = score(captions, references=[REFERENCES] * 2, metrics=["alignment_precision", "alignment_recall"])
    short, long = report.per_caption
    assert long["alignment_recall"] > short["alignment_recall"] + 0.2
    assert report.evidence("alignment_precision")[1]["word"] == "giraffe"
    assert values("alignment_precision", REFERENCES[:1], REFERENCES) == [pytest.approx(1)]


@pytest.mark.slow
def test_the_end_of_a_long_caption_counts():
    endings = [LONG_MARKDOWN, f"{LONG_MARKDOWN} {REFERENCES[0]}"]
    without, with_dog = values("alignment_recall", endings, REFERENCES[:1], extract="none")
    assert with_dog > without + 0.15


def test_the_cache_forgets_the_texts_used_longest_ago_and_still_returns_all():
    calls = []
    cache = TextCache(lambda texts: calls.append(texts) or map(str.upper, texts), capacity=5, size=len)
    assert cache(["ant", "be", "ant", "cow"]) == {"ant": "ANT", "be": "BE", "cow": "COW"}
    assert cache(["be"]) == {"be": "BE"}
    assert cache(["ant"]) == {"ant": "ANT"}
    assert cache(["be", "cow"]) == {"be": "BE", "cow": "COW"}
    assert calls == [["ant", "be", "cow"], ["ant"], ["cow"]]


@pytest.mark.slow
def test_entailment_names_the_unsupported_claim_of_a_long_caption():
    invented = "A police officer is riding a horse past the shops."
    caption = " ".join([*DESCRIPTION[:5], invented, *DESCRIPTION[5:]]).replace("is walking", "walks")
    assert len(caption.split()) > 100
    report = score([caption], references=[[" ".join(DESCRIPTION)]], metrics="entailment")
    assert [each["claim"] for each in report.evidence("entailment") if not each["supported"]] == [invented]
    assert report["entailment"] == pytest.approx(8 / 9, abs=0.05)


@pytest.mark.slow
def test_a_prediction_is_that_of_the_whole_model():
    model = load_model(entailment.DEFAULT_MODEL, "AutoModelForSequenceClassification", "cpu")
    claim = "A dog rests indoors."
    predictions = entailment.infer([((each,), claim) for each in REFERENCES], model)
    with torch.no_grad():
        whole = model.network(
            **model.tokenizer(REFERENCES, [claim] * 2, padding=True, return_tensors="pt"), output_hidden_states=True
        )
    assert whole.hidden_states[-1].shape == whole.hidden_states[0].shape  # the shortcut is gone again
    expected = whole.logits.softmax(1)[:, model.network.config.label2id["entailment"]]
    assert [each.entailment for each in predictions] == pytest.approx(expected.tolist(), abs=1e-5)


@pytest.mark.slow
def test_a_claim_may_rest_on_several_references():
    [finding] = score(["A black dog sleeps on a red sofa."], references=[REFERENCES], metrics="entailment").evidence(
        "entailment"
    )
    assert finding["supported"]
    assert sorted(finding["references"]) == sorted(REFERENCES)


@pytest.mark.slow
def test_contradiction_is_for_what_is_false_and_not_for_what_is_new():
    new, false, negated = values(
        "contradiction", ["An old dog is on a sofa.", "A cat is on a sofa.", "There is no dog."], REFERENCES
    )
    assert new < 0.2 < 0.7 < min(false, negated)


@pytest.mark.slow
def test_a_model_without_the_labels_is_refused(tmp_path):
    save_tiny_model(tmp_path, head=transformers.AutoModelForSequenceClassification)
    with pytest.raises(InputError, match="no labels for entailment"):
        values(f"entailment:model={tmp_path}", ["a dog"], REFERENCES)


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        (
            "Mr. Smith walks on St. Paul St. at 5 p.m. today. He is tall!",
            ["Mr. Smith walks on St. Paul St. at 5 p.m. today.", "He is tall!"],
        ),
        ("## The scene - The **light** is soft. - A dog sleeps", ["The scene", "The light is soft.", "A dog sleeps"]),
        (
            "1. **Dog**: it is black. 2. **Cat**: it is 3.5 years old.",
            ["Dog: it is black.", "Cat: it is 3.5 years old."],
        ),
        ("A dog runs, and a cat sleeps.", ["A dog runs, and a cat sleeps."]),
        (
            "A tall man in a coat carries apples, pears, and plums, while a small dog runs behind him on the wet road.",
            ["A tall man in a coat carries apples, pears, and plums", "a small dog runs behind him on the wet road."],
        ),
        ("42", ["42"]),
    ],
)
def test_claims(text, claims):
    assert claims_of(text) == claims


@given(st.lists(st.sampled_from(["dog", "runs.", "red,", "and", "-", "**A**", "##", "1.", ";"]), max_size=150))
def test_claims_lose_no_content_and_stay_short(words):
    claims = claims_of(clean_text(" ".join(["dog", *words]), "caption"))
    assert " ".join(claims).count("dog") == words.count("dog") + 1
    assert max(len(each.split()) for each in claims) <= LONGEST_CLAIM


@pytest.mark.slow
def test_the_shipped_blend_orders_captions():
    good, partial, wrong = values(
        "blend", ["A dark dog naps on a red sofa.", "A dog.", "A bus waits at a stop."], REFERENCES
    )
    assert good > partial > wrong


@pytest.mark.slow
def test_the_shipped_blend_knows_a_set_that_it_was_fitted_on():
    lines = (real_data("human/thumb") / "mscoco_THumB-1.0.jsonl").read_text().splitlines()
    few = {line.split('"image": "')[1].partition('"')[0]: "a photograph" for line in lines[:15]}
    with pytest.warns(CapwapWarning) as caught:
        correlate("thumb", data=real_data("human/thumb"), references=few, metrics="blend")
    assert any("blend was fitted on these ratings" in str(each.message) for each in caught)


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clip")
    pieces = [
        *string.ascii_lowercase,
        *(f"{each}</w>" for each in string.ascii_lowercase + "."),
        "<|startoftext|>",
        "<|endoftext|>",
    ]
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    ends = {"bos_token_id": len(pieces) - 2, "eos_token_id": len(pieces) - 1, "pad_token_id": len(pieces) - 1}
    text, vision = sizes | ends | {"vocab_size": len(pieces)}, sizes | {"image_size": 32, "patch_size": 8}
    torch.manual_seed(0)
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=8))
    # A random model's cosines tend to share a sign, and negative ones all score 0.
    for norm in (model.text_model.final_layer_norm, model.vision_model.post_layernorm):
        torch.nn.init.ones_(norm.bias)
    model.text_projection.load_state_dict(model.visual_projection.state_dict())
    model.save_pretrained(folder)
    transformers.CLIPTokenizer(vocab={piece: n for n, piece in enumerate(pieces)}, merges=[]).save_pretrained(folder)
    transformers.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=32).save_pretrained(folder)
    return folder


@pytest.mark.slow
def test_clip_score_is_that_of_torchmetrics(clip):
    from torchmetrics.multimodal import CLIPScore

    class ClipForTorchmetrics(transformers.CLIPModel):
        """torchmetrics expects the plain tensors that transformers 4 gave."""

        def get_image_features(self, *inputs):
            return super().get_image_features(*inputs).pooler_output

        def get_text_features(self, *inputs):
            return super().get_text_features(*inputs).pooler_output

    captions = [" ".join(word * n for word in ("a", "dog", "runs")[: n % 3 + 1]) for n in range(1, 9)] + list(
        "abcdefghijkl"
    )
    images = np.random.default_rng(0).integers(0, 256, (len(captions), 40, 56, 3), dtype=np.uint8)
    parts = transformers.CLIPImageProcessorPil.from_pretrained(clip), transformers.CLIPTokenizer.from_pretrained(clip)
    peer = CLIPScore(lambda: (ClipForTorchmetrics.from_pretrained(clip), transformers.CLIPProcessor(*parts)))
    expected = [
        peer(torch.from_numpy(image).permute(2, 0, 1), text).item()
        for image, text in zip(images, captions, strict=True)
    ]
    found = values(f"clip_score:model={clip}", dict(enumerate(captions)), images=dict(enumerate(images)))
    assert [100 * each for each in found] == pytest.approx(expected, abs=1e-3)
    assert max(found) > 0.05
    assert len({round(each, 3) for each in found}) > len(found) / 2


@pytest.mark.slow
def test_clip_score_follows_the_contract_and_says_what_it_cannot_read(clip):
    check_metric(f"clip_score:model={clip}")
    image = {1: np.zeros((32, 32, 3), np.uint8)}
    made = reward(f"clip_score:model={clip}", images=image)
    with pytest.warns(CapwapWarning, match="first 77 tokens") as caught:
        for caption in ("dog", "dog " * 40, "cat " * 40):
            made([caption], [1])
    assert len(caught) == 1, "one warning for a run, however many batches it has"
    with pytest.raises(InputError, match="not a CLIP model"):
        values(f"clip_score:model={similarity.DEFAULT_MODEL}", {1: "dog"}, images=image)
