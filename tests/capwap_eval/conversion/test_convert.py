import gzip
import json
from pathlib import Path

import pytest

from capwap_eval import CapwapWarning, score
from capwap_eval._conversion.conversion import usable_answers
from capwap_eval._core.registry import registry
from capwap_eval.toolkit import Dataset, load_annotations
from support import real_data

OUT = ["--out", "out.jsonl"]
MAPPED = ["--split-file", "dataset_coco.json", "--visual-genome", "image_data.json"]


def save(name, document):
    Path(name).write_text(json.dumps(document))
    return name


def written(key=None):
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    return [each[key] for each in records] if key else records


def dropped(counts):
    return {reason: count for reason, count in counts["dropped"].items() if count}


@pytest.fixture(autouse=True)
def splits(own_folder):
    """COCO's images 1 to 4 are Visual Genome's 11 to 14. Its 15 is not in COCO."""
    names = enumerate(["train", "restval", "val", "test"], start=1)
    save("dataset_coco.json", {"images": [{"cocoid": id, "split": split} for id, split in names], "dataset": "coco"})
    save("image_data.json", [{"image_id": 10 + id, "coco_id": id if id < 5 else None} for id in range(1, 6)])


@pytest.fixture
def vqa():
    asked = [{"image_id": id, "question": "What is it?", "question_id": 100 + id} for id in range(1, 6)]
    answered = [each | {"answers": [{"answer": "dog"}, {"answer": "dog"}, {"answer": "cat"}]} for each in asked]
    return save("a.json", {"info": {}, "annotations": answered}), save("q.json", {"questions": asked, "license": {}})


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        (["dog", "Dog", "no", "cat"], (["dog", "cat"], None)),
        (["dog"] * 9 + ["no"], (["dog"], "yes_no")),
        (["two", "no one", "nothing"], (["two", "no one", "nothing"], None)),
        (["None."], ([], "unanswerable")),
        (["2", "route 66", "unsuitable"], ([], "digits")),
        (["A", "?"], ([], "no_words")),
        ([], ([], "no_answer")),
    ],
)
def test_a_question_is_kept_where_most_of_its_distinct_answers_pass(answers, expected):
    assert usable_answers(answers) == expected


@pytest.mark.slow
def test_vqa_gives_exactly_capvqa(json_of):
    counts = json_of("convert", "vqa", *real_data("vqa_sets/vqa").glob("*_valid.json.gz"), *OUT)
    expected = map(json.loads, real_data("capvqa/questions.jsonl").read_text().splitlines())
    found, expected = ([x | {"answers": sorted(x["answers"])} for x in each] for each in (written(), expected))
    assert found == expected
    assert counts["read"] == 8977 == 3073 + sum(counts["dropped"].values())


@pytest.mark.slow
@pytest.mark.parametrize(("name", "read"), [("gqa", 1358), ("visual7w", 15_223)])
def test_no_real_visual_genome_image_crosses_the_karpathy_splits(name, read, json_of):
    coco = real_data("coco")
    lists = [coco / f"karpathy_{split}_images.txt" for split in ("val", "test")]
    mapped = ["--split-file", *lists, "--visual-genome", coco / "visual_genome_image_data.json.gz", "--coco-ids"]
    counts = json_of("convert", name, *real_data(f"vqa_sets/{name}").iterdir(), "--split", "test", *mapped, *OUT)
    assert counts["read"] == read
    assert set(written("image_id")) <= {int(line.split()[1]) for line in lists[1].read_text().splitlines()}


@pytest.mark.slow
def test_real_vizwiz_questions_meet_their_captions(output_of):
    folder = real_data("vqa_sets/vizwiz")
    output_of("convert", "vizwiz", folder / "val.json", *OUT)
    assert len(written()) == 1772  # as in the paper
    with pytest.warns(CapwapWarning):
        report = score(folder / "captions_val.json", "out.jsonl", metrics="answer_present")
    assert report.coverage["inputs"]["qa_pairs"]["images_scored"] > 0.9 * len(written()) > 1500
    assert report["answer_present"] > 0.2


@pytest.mark.parametrize("name", ["vqa", "okvqa"])
def test_coco_images_follow_karpathy(name, vqa, json_of):
    counts = json_of("convert", name, *vqa, "--split", "train", *MAPPED[:2], *OUT)
    assert written()[0] == {"image_id": 1, "question": "What is it?", "answers": ["dog", "cat"], "question_id": 101}
    assert written("image_id") == [1, 2]
    assert {split: each["questions"] for split, each in counts["splits"].items()} == {"train": 2, "dev": 1, "test": 1}
    assert dropped(counts) == {"not_in_split_file": 1, "other_split": 2}


def test_gzipped_files_give_the_same_questions(vqa, output_of):
    output_of("convert", "vqa", *vqa, *OUT)
    expected = written()
    for name in vqa:
        Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    output_of("convert", "vqa", *(f"{name}.gz" for name in vqa), "--out", "packed.jsonl")
    assert len(expected) == 5
    assert Path("packed.jsonl").read_bytes() == Path("out.jsonl").read_bytes()


def test_lists_of_held_out_images_leave_the_rest_for_training(vqa, output_of, error_of):
    Path("k_val.txt").write_text("val2014/COCO_val2014_000000000003.jpg 3\r\n\r\n")
    Path("k_test.txt").write_text("4\n")
    table = output_of("convert", "vqa", *vqa, "--split", "train", "--split-file", "k_val.txt", "k_test.txt", *OUT).out
    assert written("image_id") == [1, 2, 5]
    assert "In another split" in table
    assert "both the val and the test" in error_of(
        "convert", "vqa", *vqa, "--split", "train", "--split-file", "k_test.txt", *OUT
    )


def test_visual7w_moves_an_image_to_its_karpathy_split(output_of):
    pair = {"question": "Who?", "answer": "A man.", "type": "who"}
    save("v7w.json", {"images": [{"image_id": id, "split": "test", "qa_pairs": [pair]} for id in range(11, 16)]})
    for split, images in {"train": [11, 12], "val": [13], "test": [14, 15]}.items():
        output_of("convert", "visual7w", "v7w.json", "--split", split, *MAPPED, *OUT)
        assert written("image_id") == images
    assert written()[0] == {"image_id": 14, "question": "Who?", "answers": ["A man."], "group": "who"}


def test_coco_ids_let_visual_genome_questions_score_coco_captions(json_of):
    save("gqa.json", {str(id): {"imageId": str(id), "question": "What?", "answer": "dog"} for id in (13, 14, 15)})
    assert dropped(json_of("convert", "gqa", "gqa.json", "--coco-ids", *MAPPED[2:], *OUT)) == {"not_in_coco": 1}
    assert score({3: "a dog", 4: "a cat"}, "out.jsonl", metrics="answer_present")["answer_present"] == 0.5


def test_gqa_drops_what_would_leak_and_halves_its_validation_images(json_of):
    def questions(name, images):
        return save(name, {f"0{id}": {"imageId": str(id), "question": "What?", "answer": "dog"} for id in images})

    counts = json_of(
        "convert", "gqa", questions("train_balanced.json", range(11, 16)), "--split", "train", *MAPPED, *OUT
    )
    assert (written("image_id"), dropped(counts)) == ([11, 12, 15], {"leak": 2})
    counts = json_of(
        "convert", "gqa", questions("val_balanced.json", range(11, 1011)), "--split", "test", *MAPPED, *OUT
    )
    assert counts["dropped"]["leak"] == 2
    assert set(written("image_id")) & {11, 12, 13, 14} == {14}
    assert 450 < counts["splits"]["test"]["images"] < 550


def test_aokvqa_counts_hidden_answers_and_repeats(json_of):
    asked = {"image_id": 1, "question": "Why?", "choices": ["x"]}
    save("val.json", [asked | {"question_id": "a", "direct_answers": ["rain"]}, asked | {"question_id": "b"}])
    assert dropped(json_of("convert", "aokvqa", "val.json", "val.json", *OUT)) == {"no_answer": 1, "repeated": 2}
    assert written("answers") == [["rain"]]


def test_what_the_paper_drops_can_be_kept(json_of):
    answers = [["yes"] * 7 + ["no"] * 3, ["12/05"] * 10, ["unanswerable"] * 9 + ["soup"]]
    kinds = ["yes/no", "number", "unanswerable"]
    records = [
        {"image": f"{kind[:3]}.jpg", "question": "What?", "answer_type": kind, "answers": [{"answer": x} for x in own]}
        for kind, own in zip(kinds, answers, strict=True)
    ]
    counts = json_of("convert", "vizwiz", save("val.json", records), *OUT, "--keep", "digits", "yes-no")
    assert (dropped(counts), written("answers")) == ({"unanswerable": 1}, [["yes", "no"], ["12/05"]])
    json_of("convert", "vizwiz", "val.json", *OUT, "--keep", "all")
    assert written("answers") == answers


def test_vqas_repeats_are_kept_on_request(json_of, vqa):
    json_of("convert", "vqa", *vqa, *OUT, "--keep", "repeats")
    assert written("answers")[0] == ["dog", "dog", "cat"]


def test_choices_are_kept_on_request_and_read_back_without_doubt(json_of):
    pair = {"question": "How many?", "answer": "2", "multiple_choices": ["3", "1", "0"], "type": "how"}
    save("visual7w.json", {"images": [{"image_id": 1, "qa_pairs": [pair]}]})
    asked = {"image_id": 1, "question_id": "a", "question": "Why?", "choices": ["0", "1", "2", "3"]}
    save("aokvqa.json", [asked | {"correct_choice_idx": 2, "direct_answers": ["3", "2"]}])
    for name in ("visual7w", "aokvqa"):
        json_of("convert", name, f"{name}.json", *OUT, "--keep", "choices", "digits")
        [[found]] = load_annotations("qa_pairs", "out.jsonl").values()
        assert (found.choices, found.right_choices) == (("0", "1", "2", "3"), ("2",))


def test_vizwiz_skips_what_it_marks_and_votes_over_all_ten_answers(json_of):
    def asked(number, answers, **marks):
        record = {"image": f"{number}.jpg", "question": "What?", "answerable": 1, "answer_type": "other"}
        return record | {"answers": [{"answer": each} for each in answers]} | marks

    marked = [{"answerable": 0}, {"answer_type": "unanswerable"}, {"answer_type": "yes/no"}]
    records = [asked(0, ["yogurt"] * 9 + ["unanswerable"]), asked(1, [*"bcdef"] + ["unsuitable"] * 5)]
    save("val.json", records + [asked(number, ["tea"] * 10, **each) for number, each in enumerate(marked, start=2)])
    assert dropped(json_of("convert", "vizwiz", "val.json", *OUT)) == {"unanswerable": 3, "yes_no": 1}
    assert written() == [{"image_id": "0.jpg", "question": "What?", "answers": ["yogurt"], "question_id": "0.jpg"}]


def test_vizwiz_keeps_names_that_restart_in_each_split_unless_the_captions_give_ids(output_of):
    name = "VizWiz_val_00000000.jpg"
    save("val.json", [{"image": name, "question": "What?", "answers": [{"answer": "tea"}]}])
    save("captions.json", {"images": [{"file_name": name, "id": 23431}], "annotations": [{"caption": "a cup"}]})
    output_of("convert", "vizwiz", "val.json", *OUT)
    assert written("image_id") == [name]
    output_of("convert", "vizwiz", "val.json", "captions.json", *OUT)
    assert written("image_id") == [23431]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("vqa q.json", "q.json has questions but no answers"),
        ("vqa a.json", "a.json answers question 101, which no file asks"),
        ("vqa2 a.json", "Did you mean 'vqa'"),
        ("gqa q.json", "q.json, record 1 (under 'questions'): it has no 'imageId'"),
        ("visual7w q.json", "q.json has nothing to convert"),
        ("vqa a.json q.json --split test", "Pass --split-file"),
        ("vqa a.json q.json --split-file dataset_coco.json", "needs --split"),
        ("vqa a.json q.json --split test --split-file image_data.json", "image 1: not Karpathy's layout"),
        ("gqa g.json --split test --split-file dataset_coco.json", "Pass --visual-genome"),
        ("gqa g.json --coco-ids --visual-genome q.json", "q.json, image 1: it needs an image_id and a coco_id"),
        (f"gqa g.json --split test {' '.join(MAPPED)}", "says which split image 15 is in"),
        ("gqa g.json", "g.json, question '2': the question is None"),
        ("gqa g.json --coco-ids", "Pass --visual-genome"),
        ("vizwiz q.json --coco-ids", "has no COCO images"),
        ("vqa a.json out.jsonl", "would overwrite the input file"),
        ("aokvqa yes.json", "No question of yes.json is left (answered yes or no: 1)"),
    ],
)
def test_bad_input_is_named_and_the_old_output_stays(arguments, message, vqa, error_of):
    good = {"imageId": "15", "question": "What?", "answer": "dog"}
    save("g.json", {"1": good, "2": good | {"question": None}})
    save("yes.json", [{"image_id": 1, "question": "Is it?", "question_id": 1, "direct_answers": ["yes"]}])
    Path("out.jsonl").write_text("old")
    assert message in error_of("convert", *arguments.split(), *OUT)
    assert Path("out.jsonl").read_text() == "old"


def test_a_faulty_dataset_is_blamed(output_of):
    class Faulty(Dataset):
        name = "faulty"

        def questions(self, files):
            yield {"image_id": 1, "question": "What?"}

    registry._extensions[Dataset]["faulty"] = Faulty()
    assert "The dataset 'faulty' failed on x: KeyError" in output_of("convert", "faulty", "x", *OUT, status=1).err


@pytest.mark.slow
def test_the_commonest_of_the_real_answers_comes_first(output_of):
    files = [real_data(f"vqa_sets/vqa/{kind}_valid.json.gz") for kind in ("questions", "annotations")]
    output_of("convert", "vqa", *files, *OUT)
    annotations = json.loads(gzip.decompress(files[1].read_bytes()))["annotations"]
    given = {each["question_id"]: [x["answer"].casefold() for x in each["answers"]] for each in annotations}
    counts = [[given[x["question_id"]].count(answer.casefold()) for answer in x["answers"]] for x in written()]
    assert all(each == sorted(each, reverse=True) for each in counts)
    assert sum(len(set(each)) > 1 for each in counts) > 1000


def test_the_authors_split_files_name_the_datasets_own_images(json_of, error_of):
    gqa = save(
        "val_balanced.json", {f"q{id}": {"imageId": str(id), "question": "What?", "answer": "dog"} for id in range(4)}
    )
    answers = {"question": "What?", "answers": [{"answer": "dog"}]}
    vizwiz = save("val.json", [answers | {"image": f"VizWiz_val_{id:012}.jpg"} for id in range(4)])
    flags = [
        "--split",
        "dev",
        "--split-file",
        save("capwap_splits.json", {"train": [9], "val": [0, 3], "test": [1]}),
        *OUT,
    ]
    for name, file in (("gqa", gqa), ("vizwiz", vizwiz)):
        assert dropped(json_of("convert", name, file, *flags)) == {"not_in_split_file": 1, "other_split": 1}
        assert written("image_id") == [0, 3]
    for spoilt, message in (({"val": [1], "test": [1]}, "image 1 is in both"), ({"val": [1], "tset": [2]}, "'tset'")):
        save("capwap_splits.json", spoilt)
        assert message in error_of("convert", "gqa", gqa, *flags)
