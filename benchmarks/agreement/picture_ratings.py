"""Fit what `image_match` and `image_blend` ship with, and measure both against people's ratings.

    python -m benchmarks.agreement.picture_ratings DATA_FOLDER

It reads `human/flickr8k` with its photographs, `human/composite`, and the training photographs of `photos`. The terms
and the centring were chosen on the dev quarter of the images, so the rest is also shown alone.
"""

import argparse
import json
import random
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.agreement.blend import is_dev
from benchmarks.agreement.claims import shuffled
from benchmarks.common import record
from capwap_eval import Agreement, CapwapWarning, Example, correlate
from capwap_eval._base.images import ImageSource
from capwap_eval._fit.fit import Measured, fit_all, held_out
from capwap_eval.toolkit import load_annotations, write_atomically
from capwap_plugins._tokens import as_prose
from capwap_plugins.pictures import blend, match
from capwap_plugins.pictures.embeddings import DualEncoder
from capwap_train._main import keep_freed_memory

CENTRE_PHOTOGRAPHS = 300
SETS = {"flickr8k-expert": "flickr8k", "flickr8k-cf": "flickr8k", "composite": "composite"}
ALONE = ["image_match", "length"]
WITH_REFERENCES = ["image_match", "semantic_similarity", "alignment_precision", "alignment_recall", "chair_s", "length"]
BLENDS = {"image_blend:references=false": (ALONE, blend.ALONE), "image_blend": (WITH_REFERENCES, blend.WITH_REFERENCES)}
COSINE = f'clip_score:model={match.DEFAULT_MODEL},prefix=""'


def ship_centres(photos: Path) -> None:
    references = load_annotations("references", photos / "captions_train.json")
    ids = random.Random(0).sample(sorted(references), CENTRE_PHOTOGRAPHS)
    encoder = DualEncoder(match.DEFAULT_MODEL, None, "")
    pictures = [Example("", _image=ImageSource(each, photos / "images" / f"{int(each):012d}.jpg")) for each in ids]
    texts = encoder.texts(as_prose(references[each][0]) for each in ids)
    vectors = {"picture": encoder.pictures(pictures), "text": list(texts.values())}
    document = {
        "source": f"The mean embeddings of {len(ids)} COCO photographs (Lin et al. 2014) and of a caption of each, "
        "from benchmarks/agreement/picture_ratings.py",
        "model": match.DEFAULT_MODEL,
        "fingerprint": encoder.fingerprint,
        **{name: np.mean(each, axis=0, dtype=float).round(4).tolist() for name, each in vectors.items()},
    }
    lines = ",\n".join(f'"{name}": {json.dumps(value)}' for name, value in document.items())
    write_atomically(match.CENTRES, [f"{{{lines}}}\n"])


def measure(data: Path, name: str, pictures: dict[str, Path], metrics: list[str]) -> Agreement:
    group = "flickr8k" if name == "composite" else None  # the part whose pictures are at hand
    return correlate(name, data=data / "human" / SETS[name], group=group, images=pictures, metrics=metrics)


def terms_of(found: Agreement, terms: list[str]) -> Measured:
    return Measured(found._rated, np.array([found._columns[each].per_caption for each in terms], float).T)


def figure(found: Agreement, values: np.ndarray) -> list[float]:
    sample = Agreement(found._rated, {}, {"": values}, found._rated.ratings[0])._sample("")
    main = found._rated.statistic
    return [round(each, 4) for each in (sample.values[main] or 0, *(sample.interval(main) or ()))]


def figures(own: Agreement, control: Agreement, training: list[Agreement]) -> dict[str, Any]:
    has_picture = ~np.isnan(own._values["image_match"])
    is_test = has_picture & [not is_dev(item.caption.key) for item in own._rated.items]
    found = {}
    for key in ("length", COSINE, "image_match", *BLENDS):
        if key in BLENDS:
            terms = BLENDS[key][0]
            sets = [terms_of(each, terms) for each in training]
            values, moved = (held_out(terms, sets, terms_of(each, terms))[0] for each in (own, control))
        else:
            values, moved = own._values[key], control._values[key]
        found[key] = {
            "own": figure(own, np.where(has_picture, values, np.nan)),
            "without_dev": figure(own, np.where(is_test, values, np.nan)),
            "shuffled": figure(own, np.where(has_picture, moved, np.nan)),
        }
    return {"statistic": own._rated.statistic, **own.counts["image_match"], **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    keep_freed_memory()
    warnings.simplefilter("ignore", CapwapWarning)
    ship_centres(data / "photos")
    pictures = {path.name: path for path in (data / "human/flickr8k/images").iterdir()}
    others = {name: pictures[other] for name, other in shuffled(list(pictures)).items()}
    own = {name: measure(data, name, pictures, [*WITH_REFERENCES, COSINE]) for name in SETS}
    control = {name: measure(data, name, others, ["image_match", COSINE]) for name in SETS}
    for name, each in control.items():  # the other terms see no picture
        each._columns, each._values = {**own[name]._columns, **each._columns}, {**own[name]._values, **each._values}
    for terms, path in BLENDS.values():
        fit_all(terms, [terms_of(each, terms) for each in own.values()]).save(path)
    sets = {name: figures(own[name], control[name], list(own.values())) for name in SETS}
    record({"note": "Each figure has its 95% interval. The blends are held out by image.", "sets": sets})


if __name__ == "__main__":
    main()
