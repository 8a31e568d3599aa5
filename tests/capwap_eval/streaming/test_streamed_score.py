import json

import numpy as np
import pytest

from capwap_eval import Metric, metric
from capwap_eval._streaming import stream, totals
from capwap_plugins.ngrams import streamed_idf
from shard_files import made_up_rows, picture, write_shards, write_tar
from support import LastWordReader, RootMeanSquare, Vocabulary, real_data, write_lines

METRICS = (
    "bleu_4 rouge_l cider cider:eos=true cider:idf=coco vocabulary_coverage vocabulary_size chair_i length".split()
)


def both_ways(bench, *arguments):
    streamed, held = (bench("score", *arguments, way) for way in ("--stream", "--no-stream"))
    assert streamed["coverage"].pop("bad_rows") == 0
    assert "streamed from" in streamed.pop("inputs")[0]["notes"][0]
    del held["inputs"]
    return streamed, held


def with_questions(rows, groups=(None,)):
    return [
        {"image_id": image, "question": f"What is {word}?", "answers": [word], "group": groups[image % 7 % len(groups)]}
        for image in sorted({row["image_id"] for row in rows})
        for word in ("dog", "box")[: image % 3]
    ]


@pytest.mark.parametrize(("kind", "seed"), [("parquet", 0), ("jsonl", 1), ("parquet", 2)])
def test_every_number_and_the_signature_are_those_of_a_score_in_memory(bench, tmp_path, monkeypatch, kind, seed):
    """An image's captions are in several shards, and some have no references or no words."""
    monkeypatch.setattr(streamed_idf, "BATCH_IMAGES", 25)
    monkeypatch.setattr(streamed_idf, "PART_IMAGES", 10)
    rows = made_up_rows(200, seed, images=180)
    for number, row in enumerate(rows):
        row |= {"group": ["b", "a", None][number % 3]} if seed else {}
        row |= {"references": None} if number % 40 == 0 else {"caption": "..."} if number == 5 else {}
    streamed, held = both_ways(bench, write_shards(tmp_path, rows, kind=kind), "--metrics", *METRICS)
    assert streamed == held
    assert list(held["groups"]) == (["a", "b", "(no group)"] if seed else [])


@pytest.mark.slow
def test_real_captions_get_exactly_the_same_default_scores(bench, tmp_path, monkeypatch):
    monkeypatch.setattr("capwap_eval._streaming.shards.CHUNK_ROWS", 700)
    captions = json.loads(real_data("systems/vinvl2021.json").read_text(encoding="utf-8"))
    references = real_data("coco/karpathy_test_references.json")
    streamed, held = both_ways(bench, write_shards(tmp_path, captions), "--references", references)
    assert streamed == held


@pytest.mark.parametrize("is_large", [False, True])
def test_inputs_in_other_files_are_joined_whether_they_are_held_or_indexed(bench, tmp_path, monkeypatch, is_large):
    monkeypatch.setattr(stream, "LARGE_ROWS", 5 if is_large else 10**6)
    monkeypatch.setattr("capwap_eval._core.evaluator.reader_for_run", lambda *_: _signed_reader())
    rows = made_up_rows(130)
    references = [{"image_id": row["image_id"], "caption": text} for row in rows[3:] for text in row.pop("references")]
    questions = with_questions(rows, ["colour", None, "thing"])
    captions = [{"image_id": f"{row['image_id']:012}.jpg", "caption": row["caption"]} for row in rows[:-4]]
    arguments = [write_shards(tmp_path / "c", captions), "--references", write_shards(tmp_path / "r", references[::-1])]
    arguments += ["--questions", write_shards(tmp_path / "q", questions), "--metrics", "qa_f1", "qa_gain", "cider"]
    streamed, held = both_ways(bench, *arguments)
    assert streamed == held
    assert held["coverage"]["inputs"]["references"] == {
        "images_scored": 123,
        "images_lacking": 3,
        "images_without_caption": 4,
    }
    assert list(held["groups"]["thing"]["scores"]) == ["qa_f1", "qa_gain"]


def _signed_reader():
    from capwap_eval._models.reader.cached import CachedReader

    reader = LastWordReader()
    reader.signature = {"model": "last word"}
    return CachedReader(lambda: reader, None)


def test_a_plugin_that_prepares_on_the_whole_set_sees_all_of_it_and_pools_in_its_own_way(bench, tmp_path):
    @metric
    class Seen(Metric):
        name, needs = "seen", ("references",)

        def prepare(self, corpus):
            whole = corpus.references
            assert [whole[-1], *whole[1:3]] == [list(whole)[each] for each in (-1, 1, 2)]
            self.number = 1000 * len(whole) + sum(map(len, whole))

        def measure(self, examples):
            return [self.number] * len(examples)

    metric(RootMeanSquare)
    streamed, held = both_ways(bench, write_shards(tmp_path, made_up_rows(60)), "--metrics", "seen", "rms_length")
    assert streamed == held
    assert held["scores"]["seen"] == 60_120


def test_beyond_its_buckets_the_score_stays_exact_and_the_interval_as_wide(bench, tmp_path, monkeypatch):
    """Lengths rise with the ids, which would narrow the interval if the buckets were not random."""
    monkeypatch.setattr(totals, "BUCKETS", 200)
    monkeypatch.setattr("capwap_eval._streaming.shards.CHUNK_ROWS", 999)
    rows = [{"image_id": 10_000 + each, "caption": "dog " * (1 + each // 100)} for each in range(3000)]
    streamed, held = both_ways(bench, write_shards(tmp_path, rows), "--metrics", "length")
    assert (streamed["scores"], streamed["signature"]) == (held["scores"], held["signature"])
    assert streamed["intervals"] != held["intervals"]
    assert np.diff(streamed["intervals"]["length"]) == pytest.approx(np.diff(held["intervals"]["length"]), rel=0.2)


def test_bad_rows_are_left_out_and_counted_unless_it_is_strict(bench, tmp_path):
    rows = made_up_rows(40)
    clean = bench("score", write_lines(tmp_path / "clean.jsonl", rows), "--metrics", "cider")
    path = write_lines(tmp_path / "dirty.jsonl", [*rows[:20], {"image_id": 99, "caption": None}, [1], *rows[20:]])
    found = bench("score", path, "--metrics", "cider", "--stream")
    assert (found["scores"], found["coverage"]["bad_rows"]) == (clean["scores"], 2)
    assert "2 bad rows left out, such as" in bench.said
    bench("score", path, "--metrics", "length", "--stream", "--strict", status=2)
    assert "dirty.jsonl, row 21: the caption is None" in bench.said


def test_large_shards_are_streamed_unasked_where_that_gives_the_same(bench, tmp_path, monkeypatch):
    def is_streamed(*arguments):
        return "bad_rows" in bench("score", *arguments)["coverage"]

    metric(Vocabulary)
    folder = write_shards(tmp_path / "rows", made_up_rows(30))
    assert not is_streamed(folder, "--metrics", "length")
    monkeypatch.setattr(stream, "LARGE_ROWS", 20)
    monkeypatch.setattr(stream, "LARGE_BYTES", 20)
    assert is_streamed(folder, "--metrics", "length")
    assert not is_streamed(folder, "--metrics", "length", "--save", tmp_path / "report.json")
    assert not is_streamed(folder, "--metrics", "vocabulary")
    assert not is_streamed(
        write_lines(tmp_path / "by_id.jsonl", [{"1": "a dog"}, {"2": "a cat"}]), "--metrics", "length"
    )
    twins = [{"image_id": name, "caption": name} for name in ("pet.jpg", "pet.png")]
    assert not is_streamed(write_lines(tmp_path / "twins.jsonl", twins), "--metrics", "length")


def test_a_webdataset_is_scored_with_its_pictures(bench, tmp_path):
    metric("redness")(lambda caption, image: image.getpixel((0, 0))[0] / 255)
    files = {"a.png": picture("red"), "a.txt": b"red", "b.txt": b"blue", "b.png": picture("blue")}
    path = write_tar(tmp_path / "shard.tar", files | {"c.png": b"damaged", "c.txt": b"a grey one"})
    found = bench("score", path, "--metrics", "redness", "length")
    assert found["scores"] == {"redness": 0.5, "length": 5 / 3}
    assert found["coverage"]["inputs"]["image"]["images_unreadable"] == 1
    assert "1 image with a caption but no usable image" in bench.said


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stream", "--per-caption", "out.jsonl"], "--per-caption holds every row in memory"),
        (["--workers", "2"], "are for --engine ray"),
        (["--engine", "ray", "--max-requests", "5"], "cannot be kept across Ray's workers"),
        (["--stream", "--metrics", "vocabulary"], "has no members()"),
        (["--stream", "--metrics", "qa_f1"], "needs qa_pairs, and none were given"),
        (["--stream", "--references", "lines.txt"], "never joined by position"),
        (["--stream", "--references", "other.json", "--metrics", "rouge_l"], "no image of rows has all of them"),
        (["--stream", "--columns", "caption=reply"], "'reply'"),
    ],
)
def test_what_cannot_be_streamed_is_refused(bench, tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    metric(Vocabulary)
    write_shards(tmp_path / "rows", made_up_rows(6))
    (tmp_path / "lines.txt").write_text("a dog\n" * 6)
    (tmp_path / "other.json").write_text('{"x": ["a dog"], "y": ["a cat"]}')
    bench("score", "rows", *flags, status=2)
    assert message in bench.said


def test_the_files_of_two_systems_and_lists_of_tokens_do_not_pass_for_one_set(bench, tmp_path):
    bench("score", write_shards(tmp_path / "two", made_up_rows(9) * 2, count=2), "--stream", "--metrics", "length")
    assert "as different systems would" in bench.said
    tokens = write_lines(tmp_path / "tokens.jsonl", [{"image_id": 1, "caption": ["a", "dog", "on", "grass"]}])
    bench("score", tokens, "--stream", "--metrics", "length", status=2)
    assert "lists of single words" in bench.said
