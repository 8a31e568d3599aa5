"""`faithfulness` on captions of about 100 words, beside a plain transformers loop over the same claims.

    python -m benchmarks.speed.judge_speed DATA_FOLDER

It reads `systems_long/llava.json` and `photos/images`. Each side has a process of its own, and no cache of answers.
"""

import argparse
import time
from pathlib import Path
from typing import Any

from benchmarks.common import in_new_process, peak_gb, record
from capwap_eval import score
from capwap_eval._core.chat_models import DEFAULT_JUDGE
from capwap_eval.toolkit import load_captions, set_up
from capwap_plugins.pictures.claims import split_claims
from capwap_plugins.pictures.faithfulness import QUESTION, asked_of
from capwap_plugins.scene_graphs.parser import SpacyModel

CAPTIONS = 2
Captioned = list[tuple[Path, str]]


def ours(warm_up: Captioned, timed: Captioned) -> dict[str, Any]:
    for part in (warm_up, timed):
        start = time.perf_counter()
        report = score([text for _, text in part], images=[picture for picture, _ in part], metrics="faithfulness")
        found = [each["probability"] for each in report.evidence("faithfulness")]
    return {"seconds": time.perf_counter() - start, "peak_gb": peak_gb(), "probabilities": found}


def plain(warm_up: Captioned, timed: Captioned) -> dict[str, Any]:
    """As a user's script would be, but with the picture as one tile, like ours. The claims are found untimed."""
    import torch
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(DEFAULT_JUDGE, do_image_splitting=False, backend="pil")
    model = AutoModelForImageTextToText.from_pretrained(DEFAULT_JUDGE, dtype=torch.float32)
    spellings = [[space + each for space in ("", " ") for each in (word, word.title())] for word in ("yes", "no")]
    replies = [[processor.tokenizer.encode(each, add_special_tokens=False)[0] for each in own] for own in spellings]
    for part in (warm_up, timed):
        claims = [(picture, each) for picture, text in part for each in split_claims(text, set_up(SpacyModel()))]
        start, found = time.perf_counter(), []
        for picture, claim in claims:
            content = [{"type": "image"}, {"type": "text", "text": QUESTION + asked_of(claim)}]
            text = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
            with torch.inference_mode():
                inputs = processor(text=text, images=[Image.open(picture).convert("RGB")], return_tensors="pt")
                logits = model(**inputs).logits[0, -1]
            chances = torch.stack([logits[each].logsumexp(0) for each in replies]).softmax(0)
            found.append(float(chances[int(claim.kind == "absent")]))
    return {"seconds": time.perf_counter() - start, "peak_gb": peak_gb(), "probabilities": found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    written = [(key, " ".join(text.split())) for key, text in load_captions(data / "systems_long/llava.json")]
    captions = [(data / "photos/images" / f"{int(key):012d}.jpg", text) for key, text in written]
    first, *timed = [each for each in captions if each[0].exists() and 95 <= len(each[1].split()) <= 105]
    timed = timed[:CAPTIONS]
    sides = {each.__name__: in_new_process(each, [(first[0], "A dog.")], timed) for each in (ours, plain)}
    pairs = list(zip(*(each["probabilities"] for each in sides.values()), strict=True))
    record(
        {
            "captions": len(timed),
            "claims": len(pairs),
            "seconds_a_caption": {name: round(each["seconds"] / len(timed), 2) for name, each in sides.items()},
            "peak_gb": {name: round(each["peak_gb"], 2) for name, each in sides.items()},
            "times_as_fast": round(sides["plain"]["seconds"] / sides["ours"]["seconds"], 1),
            "largest_difference": round(max(abs(one - other) for one, other in pairs), 5),
        }
    )


if __name__ == "__main__":
    main()
