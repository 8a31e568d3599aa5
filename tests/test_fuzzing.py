"""Whatever is in a file, reading it either works or gives an InputError. CAPWAP_FUZZ sets the rounds for each file."""

import base64
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from capwap_eval import InputError, Report, correlate, score
from capwap_eval._leaderboard.plan import make_plan
from capwap_eval.bench._main import build_parser
from capwap_eval.toolkit import stream_json
from capwap_plugins.learned._compactness import glove_vectors
from capwap_train._features.bottom_up import store_tables
from capwap_train._features.store import Features
from capwap_train._recipe.reading import load_recipe
from capwap_train._splits import published_split
from fuzzing import damaged
from support import QUESTIONS, ROOT

pytestmark = pytest.mark.filterwarnings("ignore::capwap_eval.CapwapWarning")

ROUNDS = int(os.environ.get("CAPWAP_FUZZ", "60"))
CAPTIONS = {1: "a red dog", 2: "a cat in a box"}
RATINGS = [{"image_id": n, "caption": "dog " * n, "references": ["a dog"], "rating": [n, 2]} for n in (1, 2, 3)]
RATED = {"caption": "a dog", "correctness": 3, "thoroughness": 2}
ARRAYS = "\t".join(base64.b64encode(np.ones(size, "<f4").tobytes()).decode() for size in (4, 2))


def lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


def stored(name):
    return (ROOT / "tests" / name).read_text(encoding="utf-8")


def bench(command):
    arguments = build_parser().parse_args(command.split())
    arguments.run(arguments)


def store_bottom_up():
    shutil.rmtree("features", ignore_errors=True)
    store_tables([Path("rows.tsv")], Path("features"))


def open_features():
    Path("regions.bin").write_bytes(bytes(2000))
    return [each.vectors.shape for each in Features(Path()).values()]


def scoring(metric, **inputs):
    return lambda: score(CAPTIONS, metrics=metric, **inputs)


def rated(name):
    return lambda: dict(correlate(name, data=".", metrics="length"))


CASES = {
    "captions": (
        lambda: [score(name, metrics="length") for name in ("results.json", "by_id.json", "table.csv", "plain.txt")],
        {
            "results.json": json.dumps([{"image_id": key, "caption": text} for key, text in CAPTIONS.items()]),
            "by_id.json": json.dumps({"a.jpg": ["a dog", "a cat"], "b.jpg": "a bird"}),
            "table.csv": 'image_id,caption,group\n1,"a dog, ""running""",x\n2,a cat,y\n',
            "plain.txt": "image\tcaption\n1.jpg\ta dog\n2.jpg\ta cat\n",
        },
    ),
    "questions": (scoring("answer_present", qa_pairs="questions.jsonl"), {"questions.jsonl": lines(*QUESTIONS)}),
    "coco": (
        scoring("chair_s", references="captions.json", objects="instances.json"),
        {
            "captions.json": lines(
                {"images": [{"id": 1}], "annotations": [{"image_id": 1, "id": 7, "caption": "a dog"}]}
            ),
            "instances.json": lines(
                {
                    "images": [{"id": 1}, {"id": 2}],
                    "categories": [{"id": 18, "name": "dog"}],
                    "annotations": [{"image_id": 1, "category_id": 18}],
                }
            ),
        },
    ),
    "karpathy": (
        scoring("rouge_l", references="split.json"),
        {"split.json": lines({"images": [{"cocoid": 1, "filename": "1.jpg", "sentences": [{"raw": "a dog"}]}]})},
    ),
    "stream": (lambda: list(stream_json(Path("big.json"))), {"big.json": lines({"info": {}, "questions": QUESTIONS})}),
    "synonyms": (
        scoring("chair_s:synonyms=words.txt", objects={1: ["dog"]}),
        {"words.txt": "dog, puppy\ncat, kitten\n"},
    ),
    "idf": (scoring("cider:idf=idf.json", references=CAPTIONS), {"idf.json": stored("plugins/idf_v1.json")}),
    "blend": (
        scoring("blend:weights=blend.json", references=CAPTIONS),
        {"blend.json": stored("capwap_eval/blend/blend_v1.json")},
    ),
    "report": (lambda: str(Report.load("report.json")), {"report.json": stored("capwap_eval/report/report_v1.json")}),
    "ratings": (lambda: dict(correlate("ratings.jsonl", metrics="rouge_l")), {"ratings.jsonl": lines(*RATINGS)}),
    "flickr8k": (
        rated("flickr8k-expert"),
        {
            "Flickr8k.token.txt": "a.jpg#0\tA dog .\nb.jpg#0\tA small cat .\n",
            "ExpertAnnotations.txt": "a.jpg\tb.jpg#0\t1\t2\t1\nb.jpg\ta.jpg#0\t3\t2\t4\n",
        },
    ),
    "composite": (
        rated("composite"),
        {
            "composite.jsonl": lines(
                {"image": "1.jpg", "source": "coco", "references": ["a"], "candidates": [RATED] * 3}
            )
        },
    ),
    "pascal": (
        rated("pascal-50s"),
        {
            "pascal_50s.json": lines(
                {"HC": [{"image": "a.jpg", "captions": ["a", "b c"], "label": 1, "references": ["d"]}]}
            )
        },
    ),
    "thumb": (
        rated("thumb"),
        {
            "mscoco_THumB-1.0.jsonl": lines(
                *[{"image": 1, "SYS": "x", "hyp": "a", "human_score": 4, "P": 4, "R": 4}] * 2
            ),
            "mscoco_references.json": lines({"seg_id": "1", "refs": ["a dog"]}),
        },
    ),
    "vqa": (
        lambda: bench("convert vqa asked.json answered.json --split test --split-file split.json --out out.jsonl"),
        {
            "asked.json": lines({"questions": [{"image_id": 1, "question": "What is it?", "question_id": 5}]}),
            "answered.json": lines(
                {"annotations": [{"image_id": 1, "question_id": 5, "answers": [{"answer": "dog"}]}]}
            ),
            "split.json": lines({"images": [{"cocoid": 1, "split": "test"}]}),
        },
    ),
    "study": (
        lambda: bench("ab results key.json ratings.json"),
        {f"{name}.json": stored(f"capwap_eval/study/{name}_v1.json") for name in ("key", "ratings")},
    ),
    "plan": (
        lambda: make_plan(["board.toml"], {}),
        {"board.toml": 'out = "board"\nmetrics = ["length"]\n[systems]\na = "a.json"\nb = "b.json"\n'},
    ),
    "recipe": (
        lambda: load_recipe("recipe.toml"),
        {"recipe.toml": 'extends = "cpu"\n[data]\nfeatures = "f"\n[rl]\nsteps = 5\nreward = { cider = 1.0 }\n'},
    ),
    "vectors": (lambda: glove_vectors(Path("glove.txt"), {"dog", "cat"}), {"glove.txt": "dog 0.1 -2\ncat 3 4e-1\n"}),
    "bottom-up": (store_bottom_up, {"rows.tsv": f"1\t100\t200\t1\t{ARRAYS}\n2\t100\t200\t1\t{ARRAYS}\n"}),
    "features": (
        open_features,
        {name: stored(f"capwap_train/stored_v1/features/{name}") for name in ("features.json", "images.jsonl")},
    ),
    "robust split": (
        lambda: published_split([Path("robust.json")], ["1", "2", "3"]),
        {"robust.json": lines({f"{name}_id": [{"img_id": n}] for n, name in enumerate(("train", "val", "test"), 1)})},
    ),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_damaged_file_is_read_or_refused_clearly(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read, files = CASES[kind]
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    read()
    refused, crashes = 0, {}
    for name, text in files.items():
        for data in damaged(text.encode(), ROUNDS):
            Path(name).write_bytes(data)
            try:
                read()
            except InputError:
                refused += 1
            except Exception as error:
                crashes.setdefault(f"{name}: {error!r}"[:150], data[:300])
        Path(name).write_text(text, encoding="utf-8")
    assert crashes == {}
    assert refused
