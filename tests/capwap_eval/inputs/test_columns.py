"""`columns=`, `limit=` and the lines that say what was read, in Python and on the command line."""

import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import InputError, Report, score
from capwap_eval._inputs.dotted import follow
from capwap_eval.bench._main import main
from support import REFERENCES, examples_of, write_lines

GUESSES = {1: "a dog sits", 2: "two cats in bed"}
RIGHT = dict(score(GUESSES, references=REFERENCES, metrics="rouge_l"))
ROWS = [{"n": key, "id": 9 - key, "Model A": text, "human": REFERENCES[key][0]} for key, text in GUESSES.items()]
COLUMNS = {"image_id": "n", "caption": "Model A", "references": "human"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def bench(capsys):
    def run(*arguments):
        assert main([*arguments, "--metrics", "rouge_l", "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("method", ["to_csv", "to_excel", "to_parquet", "to_json", "to_dict", "list"])
def test_columns_in_every_form(method):
    frame, name = pd.DataFrame(ROWS), "a." + method.removeprefix("to_").replace("excel", "xlsx")
    data = (
        frame.to_dict("list") if method == "list" else getattr(frame, method)(*[name] * (method != "to_dict")) or name
    )
    for references in (None, data):
        report = score(data, references=references, metrics="rouge_l", columns=COLUMNS, strict=True)
        assert (dict(report), [str(row["image_id"]) for row in report.per_caption]) == (RIGHT, ["1", "2"])


def test_a_column_is_used_only_by_the_inputs_that_have_it():
    assert (
        score(ROWS, references=REFERENCES, metrics="rouge_l", columns={"image_id": "n", "caption": "model_a"}) == RIGHT
    )
    gold = [{"n": row["n"], "Model A": row["human"]} for row in ROWS]
    assert score(ROWS, references=gold, metrics="rouge_l", columns={"image_id": "n", "caption": "Model A"}) == RIGHT


def test_questions_objects_groups_and_fields():
    columns = {"question": "q", "answers": "a", "objects": "seen", "group": "meta.kind", "sure": "meta.p"}
    captions = [{"id": 1, "text": "a dog", "seen": ["dog"], "meta": {"kind": "pets", "p": 0.5}}]
    questions = [{"image_id": 1, "q": "Who?", "a1": "dog", "a2": "pup"}]
    [example] = examples_of(captions, ["objects", "sure"], qa_pairs=questions, columns=columns)
    assert (example.qa_pairs[0].answers, example.objects) == (("dog", "pup"), ("dog",))
    assert (example.fields["group"], example.fields["sure"]) == ("pets", 0.5)


def test_dotted_paths():
    records = [{"meta": {"a.b": key}, "out": [{"text": "no"}, {"text": text}]} for key, text in GUESSES.items()]
    columns = {"image_id": "meta.a.b", "caption": "out.-1.text"}
    pd.DataFrame(records).to_csv("printed.csv")
    pd.DataFrame(records).assign(meta=[{"a": {"b": key}} for key in GUESSES]).to_parquet("nested.parquet")
    for data in (records, pd.json_normalize(records), "printed.csv", "nested.parquet"):
        assert score(data, references=REFERENCES, metrics="rouge_l", columns=columns) == RIGHT
    with pytest.raises(InputError, match=r"item 2 \(image 2\): the caption is None"):
        score([records[0], {"meta": {"a.b": 2}, "out": [], "caption": "x"}], metrics="length", columns=columns)


KEYS = st.sampled_from(["a", "0", "-1", "a.a", "", "[", "9" * 30])
NESTED = st.recursive(KEYS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)


@given(NESTED, st.lists(KEYS, max_size=4))
def test_a_path_finds_a_part_of_the_record_or_nothing(value, steps):
    found = follow(value, ".".join(steps).split("."))
    assert found is None or repr(found) in repr(value)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"caption": "predicton"}, "No input has the column 'predicton'.*Did you mean 'prediction'"),
        ({"caption": "prediction", "image_id": "nr"}, "No input has the column 'nr'"),
        ({"prediction": "caption"}, "the role 'prediction'.*ROLE=COLUMN"),
        ({"caption": "a." * 5000}, "limit for a path is 100 steps"),
        (["caption"], "Give each role its column"),
    ],
)
def test_a_choice_that_has_no_effect_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        score([{"id": 1, "prediction": "a dog"}], metrics="length", columns=columns)


def test_a_report_says_what_was_read(tmp_path):
    pd.DataFrame(ROWS).to_csv("mine.csv")
    columns = {"image_id": "n", "caption": "Model A"}
    report = score(tmp_path / "mine.csv", references=REFERENCES, metrics="rouge_l", columns=columns)
    text = " ".join(str(report).split())
    assert "Read captions from mine.csv (CSV); columns image_id=n, caption=Model A; 2 images." in text
    assert "Read references from a mapping, by image id; 2 images." in text
    report.save("report.json")
    assert Report.load("report.json").inputs == report.inputs
    assert str(tmp_path) not in (tmp_path / "report.json").read_text()


@given(st.permutations(range(12)), st.integers(1, 14))
def test_a_limit_takes_the_same_images_in_any_order_and_spelling(order, limit):
    def sample(ids):
        captions = {each: [f"a dog {each}", "a cat"] for each in ids}
        references = {n: [f"the dog {n}"] for n in range(12)}
        report = score(captions, references=references, metrics="rouge_l", limit=limit, strict=True)
        return {int(str(row["image_id"]).removesuffix(".jpg")) for row in report.per_caption}

    assert sample(order) == sample([f"{n:03}.jpg" for n in range(12)])
    assert len(sample(order)) == min(limit, 12)


@pytest.mark.parametrize("limit", [0, -1, 1.5, True])
def test_a_limit_is_a_number_of_images(limit):
    with pytest.raises(InputError, match="limit is"):
        score(GUESSES, metrics="length", limit=limit)


def test_the_flags_of_score(tmp_path, bench):
    write_lines(tmp_path / "a.jsonl", [row | {"Model A": f"Answer: {row['Model A']}"} for row in ROWS])
    printed = bench("score", "a.jsonl", "--columns", *map("=".join, COLUMNS.items()), "--extract", "Answer: (.*)")
    assert (printed["scores"], printed["inputs"][0]["columns"]) == (RIGHT, COLUMNS)
    for name, text in {"hyp": "a b\nc d\n", "r0": "a b\nx\n", "r1": "x\nc d\n"}.items():
        (tmp_path / name).write_text(text)
    for arguments, value in [
        ("hyp --references r0 r1", 1),
        ("--references r0 --references r1 hyp", 1),
        ("--references r0 hyp", 0.5),
    ]:
        assert bench("score", *arguments.split())["scores"] == {"rouge_l": value}
    assert score("hyp", references=["r0", "r1"], metrics="length").inputs[1]["file"] == "r0, r1"
    assert bench("score", "hyp", "--references", "r0", "--limit", "1")["coverage"]["images"] == 1


def test_a_leaderboard_reads_each_system_in_its_own_way(tmp_path, bench):
    images = [{"id": n, "file_name": f"{(n + 1) % 6}.jpg"} for n in range(6)]
    references = {"images": images, "annotations": [{"image_id": n, "caption": f"the dog {n} x{n}"} for n in range(6)]}
    (tmp_path / "refs.json").write_text(json.dumps(references))
    write_lines(tmp_path / "a.jsonl", [{"image_id": n, "caption": f"{n} x{n}" + " y" * n} for n in range(6)])
    rows = [{"image": images[n]["file_name"], "mine": f"[{n} x{n}" + " y" * n + "]"} for n in reversed(range(6))]
    pd.DataFrame(rows).to_parquet("b.parquet")
    plan = 'systems = ["a.jsonl", "b.parquet"]\nreferences = ["refs.json"]\nlimit = 4\nextract = "[^][]+"\n'
    (tmp_path / "plan.toml").write_text(plan + '[columns]\ncaption = "mine"\n')
    board = bench("run", "plan.toml", "--out", "out")
    alone = bench("score", "a.jsonl", "--references", "refs.json", "--limit", "4")["scores"]["rouge_l"]
    assert [board["columns"]["rouge_l"]["cells"][name]["value"] for name in "ab"] == [pytest.approx(alone)] * 2
    assert [(each["file"], each["images"]) for each in board["inputs"]] == [
        ("a.jsonl", 6),
        ("b.parquet", 6),
        ("refs.json", 6),
    ]


def test_a_study_shows_raters_the_captions_alone(tmp_path):
    write_lines(tmp_path / "a.jsonl", [{"n": key, "mine": f"<think>hm</think>{text}"} for key, text in GUESSES.items()])
    write_lines(tmp_path / "b.jsonl", [{"n": key, "text": texts[0]} for key, texts in REFERENCES.items()])
    assert main("ab page a.jsonl b.jsonl --out study --columns image_id=n caption=mine".split()) == 0
    items = json.loads((tmp_path / "study" / "key.json").read_text())["items"]
    assert sorted(sorted(item["captions"]) for item in items) == [sorted([GUESSES[n], *REFERENCES[n]]) for n in (2, 1)]
