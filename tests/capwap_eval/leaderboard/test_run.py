import csv
import json
import os
import signal
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from capwap_eval import Metric, SetupError, compare, metric, score
from capwap_eval._leaderboard import cache
from capwap_eval._models.reader import loading
from support import LastWordReader, run, write_lines
from systems import COLOURS, HOSTILE, IMAGES, write_inputs, write_system

SYSTEMS = ["blind.jsonl", "even.jsonl", "good.jsonl", "odd.jsonl"]
QUESTIONS = ["--questions", "questions.jsonl", "--out", "board"]
PRESENT = [*QUESTIONS, "--metrics", "answer_present"]


@pytest.fixture(autouse=True)
def inputs(own_folder):
    write_inputs()


@pytest.fixture
def reader(monkeypatch):
    made = LastWordReader()
    made.signature = {"model": "last word"}  # without one, a reader that a test changes is another reader
    monkeypatch.setattr(loading, "load_reader", lambda *_, **__: made)
    return made


@pytest.fixture
def scored():
    """The captions that the metric `counted` is given."""
    seen = []

    @metric("counted", version="1")
    def counted(caption):
        seen.append(caption)
        return len(caption)

    return seen


def of_cells(board, column, key):
    return {row: cell[key] for row, cell in board["columns"][column]["cells"].items()}


def test_the_numbers_are_those_of_score_and_compare(json_of):
    names = ["answer_present", "bleu_2", "vocabulary_size"]
    board = json_of("run", *SYSTEMS, *QUESTIONS, "--references", "references.jsonl", "--metrics", *names)
    good, odd = (
        score(f"{each}.jsonl", "questions.jsonl", references="references.jsonl", metrics=names)
        for each in ("good", "odd")
    )
    assert board == json.loads(Path("board/leaderboard.json").read_text())
    for name, column in board["columns"].items():
        cell = column["cells"]["odd"]
        assert (cell["value"], cell["interval"] and tuple(cell["interval"])) == (odd[name], odd.intervals[name])
        assert column["signature"] == odd.signature[name]
    for name in names[:2]:
        (pair,) = [each for each in board["columns"][name]["comparisons"] if (each["a"], each["b"]) == ("good", "odd")]
        expected = compare(good, odd)[name]
        assert (pair["difference"], *pair["interval"]) == pytest.approx((expected.difference, *expected.interval))
        assert pair["p_corrected"] == pytest.approx(6 * expected.p_value)
    cell = board["columns"]["answer_present"]["cells"]["odd"]
    assert tuple(cell["groups"]["b"]["interval"]) == odd.groups["b"].intervals["answer_present"]
    assert {name: each["value"] for name, each in cell["question_types"].items()} == {"colour": 0, "which": 1}


def test_systems_that_cannot_be_told_apart_share_a_rank(json_of):
    board = json_of("run", *SYSTEMS, *PRESENT, "length", "--control", "none")
    assert board["systems"] == ["good", "even", "odd", "blind"]
    assert of_cells(board, "answer_present", "rank") == {"good": 1, "even": 2, "odd": 2, "blind": 4}
    assert set(of_cells(board, "length", "rank").values()) == {None}
    by_type = of_cells(board, "answer_present", "question_types")
    assert {row: each["which"]["rank"] for row, each in by_type.items()} == {"good": 1, "odd": 1, "even": 3, "blind": 3}


def test_a_chain_of_close_systems_shares_a_rank_and_its_beaten_end_is_marked(json_of):
    systems = [write_system(f"knows{count}", count.__gt__) for count in (30, 34, 38)]
    board = json_of("run", *systems, *PRESENT)
    assert [of_cells(board, "answer_present", "rank")[each.stem] for each in systems] == [1, 1, 1]
    assert [of_cells(board, "answer_present", "beaten_in_rank")[each.stem] for each in systems] == [["knows38"], [], []]
    assert "| knows30 | 50.0‡ [" in Path("board/leaderboard.md").read_text()
    assert Path("board/leaderboard.tex").read_text().count(r"\mathbf") == 2


def test_the_keys_of_the_document(json_of):
    board = json_of("run", *SYSTEMS, *PRESENT)
    column = board["columns"]["answer_present"]
    assert " ".join(board) == "format format_version written_by title level systems controls columns errors inputs"
    assert " ".join(column) == "metric questions direction scale signature agreement cells comparisons description"
    assert (
        " ".join(column["cells"]["good"])
        == "value interval images rank beaten_in_rank against_control note groups question_types"
    )
    assert " ".join(column["comparisons"][0]) == "a b difference interval p_value p_corrected significant"


def test_a_control_never_keeps_an_images_own_caption(json_of):
    metric("own")(lambda caption, image_id: caption.endswith(f" {image_id}"))
    write_lines(Path("ids.jsonl"), [{"image_id": image, "caption": f"image {image}"} for image in range(IMAGES)])
    board = json_of("run", "ids.jsonl", "--metrics", "own", "--out", "board")
    assert of_cells(board, "own", "value") == {"ids": 1, "control: ids, shuffled": 0}
    board = json_of("run", "ids.jsonl", "--metrics", "own", "--out", "board", "--references", "references.jsonl")
    assert of_cells(board, "own", "value") == {"ids": 1, "control: references, shuffled": 0}


def test_a_system_that_only_guesses_is_marked(json_of, output_of):
    write_lines(Path("red.jsonl"), [{"image_id": image, "caption": "red blue green"} for image in range(IMAGES)])
    arguments = ["run", "good.jsonl", "red.jsonl", *PRESENT, "--control", "all"]
    tests = of_cells(json_of(*arguments), "answer_present", "against_control")
    assert (tests["red"]["b"], tests["red"]["difference"]) == ("control: red, shuffled", 0)
    assert tests["good"]["significant"]
    assert [line.split()[0] for line in output_of(*arguments).out.splitlines() if "†" in line] == ["red", "†"]


def test_systems_on_different_images_are_refused_unless_the_common_ones_are_asked_for(error_of, json_of):
    systems = write_system("first", bool, [1, 2]), write_system("second", bool, [2, 3])
    message = error_of("run", *systems, *PRESENT)
    assert "first.jsonl lacks 1 (such as 3)" in message
    assert "Pass --common-images to use the 1 that all have" in message
    assert not Path("board").exists()
    board = json_of("run", *systems, *PRESENT, "--common-images")
    assert of_cells(board, "answer_present", "images") == {"first": 1, "second": 1}
    assert "none in common" in error_of(
        "run", systems[0], write_system("third", bool, [9]), *PRESENT, "--common-images"
    )


def test_only_new_content_is_scored(scored, json_of):
    def board(*systems):
        scored.clear()
        return json_of(
            "run", *systems, "--metrics", "counted", "--references", "references.jsonl", "--out", "board"
        ) | {"inputs": None}

    first = board("good.jsonl", "odd.jsonl")
    assert len(scored) == 3 * IMAGES
    Path("moved.jsonl").write_text("\n".join(Path("odd.jsonl").read_text().splitlines()[::-1]))
    assert (board("good.jsonl", "odd=moved.jsonl"), scored) == (first, [])
    board("blind.jsonl", "good.jsonl", "odd.jsonl")
    assert scored == ["A sofa that is old"] * IMAGES
    write_system("odd", lambda image: image % 3)
    board("good.jsonl", "odd.jsonl")
    assert len(scored) == IMAGES


def test_a_new_version_new_questions_or_new_groups_are_not_served_from_the_cache(json_of):
    def values(name):
        return of_cells(json_of("run", "good.jsonl", *QUESTIONS, "--metrics", name), name, "groups")["good"]

    assert list(values("answer_present")) == ["a", "b"]
    questions = Path("questions.jsonl")
    questions.write_text(questions.read_text().replace('"b"', '"c"'))
    assert values("answer_present")["c"]["value"] == 1
    questions.write_text(questions.read_text().replace('["red"]', '["mauve"]'))
    assert values("answer_present")["c"]["value"] == 0.9
    for version in "12":
        metric("versioned", version=version)(lambda caption, qa_pairs, number=version: int(number))
        assert values("versioned")["a"]["value"] == int(version)


def test_a_damaged_cache_is_worked_out_again(reader, json_of):
    first = json_of("run", *SYSTEMS, *QUESTIONS)
    for path in filter(Path.is_file, Path("board/cache").rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"1", b"7"))
    assert json_of("run", *SYSTEMS, *QUESTIONS) == first


def test_answers_survive_an_interruption_and_serve_other_metrics(reader, output_of, monkeypatch):
    def interrupted(pairs):
        if len(reader.calls) == 2:
            raise KeyboardInterrupt
        return LastWordReader.read(reader, pairs)

    monkeypatch.setattr(cache, "SAVED_TOGETHER", 4)
    arguments = ["run", "good.jsonl", *QUESTIONS, "--control", "none", "--metrics"]
    reader.read = interrupted
    output_of(*arguments, "qa_f1", status=130)
    del reader.read
    assert "100.0" in output_of(*arguments, "qa_f1").out
    output_of(*arguments, "qa_em")
    assert list(map(len, reader.calls)) == [4, 4, 2]


def test_a_killed_run_resumes():
    Path("program.py").write_text(
        "import os, sys\nfrom capwap_eval import metric\nfrom capwap_eval.bench._main import main\n"
        "def size(caption):\n"
        "    if 'old' in caption and os.environ['KILL']:\n        os.kill(os.getpid(), 9)\n"
        "    return len(caption)\n"
        "metric(size)\nsys.exit(main())\n"
    )
    command = [sys.executable, "program.py", "run", "good.jsonl", "blind.jsonl", "--metrics", "size", "--out", "board"]
    run(*command, status=-signal.SIGKILL, KILL="1")
    log = run(*command, KILL="").stderr
    assert "Scoring blind" in log
    assert "Scoring good" not in log


def test_a_failing_metric_loses_no_other_result(json_of, output_of):
    @metric
    class Absent(Metric):
        name = "absent"

        def prepare(self, corpus):
            raise SetupError("Install it.")

        def measure(self, examples):
            return [0] * len(examples)

    metric("fragile")(lambda caption: 1 / ("old" not in caption))
    arguments = ["run", "good.jsonl", "blind.jsonl", *QUESTIONS, "--control", "none", "--metrics"]
    board = json_of(*arguments, "absent", "fragile", "answer_present", status=1)
    assert of_cells(board, "answer_present", "rank") == {"good": 1, "blind": 2}
    assert of_cells(board, "fragile", "value") == {"good": 1}
    failures = [(each["column"], each["systems"]) for each in board["errors"]]
    assert failures == [("absent", ["good", "blind"]), ("fragile", ["blind"])]
    page = Path("board/index.html").read_text()
    assert "ZeroDivisionError" in page
    assert "error: Install it." in output_of(*arguments, "absent", status=1).err
    assert Path("board/index.html").read_text() == page


def test_systems_scored_against_different_references_are_not_ranked(json_of):
    for name in "ab":
        write_lines(Path(f"{name}.jsonl"), [{"image_id": id, "caption": "a", "references": [name]} for id in (1, 2)])
    board = json_of("run", "a.jsonl", "b.jsonl", "--metrics", "rouge_l", "--out", "board", status=1)
    assert "different references" in board["errors"][0]["message"]
    assert set(of_cells(board, "rouge_l", "rank").values()) == {None}


def test_several_question_sets_and_a_plan(json_of):
    Path("few.jsonl").write_text("\n".join(Path("questions.jsonl").read_text().splitlines()[1::2]))
    flags = ["--questions", "all=questions.jsonl", "few.jsonl", "--metrics", "answer_present", "length", "--out", "out"]
    board = json_of("run", "good.jsonl", "odd.jsonl", *flags)
    assert list(board["columns"]) == ["all/answer_present", "few/answer_present", "length"]
    Path("plans").mkdir()
    Path("plans/plan.toml").write_bytes(
        'out = "../out"\r\nmetrics = ["answer_present", "length"]\r\nsystems = ["../good.jsonl"]\r\n'
        '[questions]\r\nall = "../questions.jsonl"\r\nfew = "../few.jsonl"\r\n'.encode("utf-8-sig")
    )
    assert json_of("run", "plans/plan.toml", "odd.jsonl") == board
    assert list(json_of("run", "plans/plan.toml", "--metrics", "length")["columns"]) == ["length"]


def test_a_system_may_have_other_captions_for_each_question_set(json_of):
    Path("plan.toml").write_text(
        'out = "out"\ncontrol = "none"\nmetrics = {found = "answer_present"}\n'
        'questions = {a = "questions.jsonl", b = "questions.jsonl"}\n'
        '[systems]\nplain = "odd.jsonl"\ntuned = {a = "good.jsonl", b = "blind.jsonl"}\n'
    )
    board = json_of("run", "plan.toml")
    assert [of_cells(board, f"{name}/found", "value") for name in "ab"] == [
        {"plain": 0.5, "tuned": each} for each in (1, 0)
    ]


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ('metric = ["length"]', "plan.toml: There is no setting called 'metric'. Did you mean 'metrics'"),
        ("systems = 3", "plan.toml: systems is 3"),
        ("systems = [", "plan.toml is not valid TOML"),
        ('[systems]\na = "good.jsonl"\nstrict = true', "Other settings go above the first table"),
        ('[systems]\nv1.5 = "good.jsonl"', "A name with a dot goes in quotes"),
        ('systems = ["good.jsonl"]\ncontrol = "god"', "Did you mean 'good'"),
        ('systems = ["good.jsonl", "./good.jsonl"]', "would both be called"),
        ('systems = ["board/leaderboard.json"]', "would overwrite the captions file"),
        ('systems = ["good.jsonl"]\nmetrics = "cider"', "needs references"),
        ("", "plan.toml names no system"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(11),
)
def test_a_bad_plan_is_named(plan, message, error_of):
    Path("plan.toml").write_text(plan)
    assert message in error_of("run", "plan.toml", "--out", "board")


def test_files_of_one_name_take_their_folders_and_a_name_may_hold_an_equals_sign(json_of):
    for path in ("a/out.jsonl.gz", "b/out.jsonl.gz", "lr=0.1.jsonl"):
        Path(path).parent.mkdir(exist_ok=True)
        os.link("good.jsonl", path)
    board = json_of("run", "a/out.jsonl.gz", "b/out.jsonl.gz", "lr=0.1.jsonl", *PRESENT)
    assert board["systems"] == ["a/out", "b/out", "lr=0.1"]


def test_names_stay_text_in_every_table(output_of):
    name = "=[*" + HOSTILE
    quoted = json.dumps(name)
    Path("plan.toml").write_text(
        f'title = {quoted}\nmetrics = {{{quoted} = "length"}}\ncontrol = "none"\nsystems = {{{quoted} = "good.jsonl"}}'
    )
    output_of("run", "plan.toml", "--out", "board")
    assert next(csv.DictReader(Path("board/leaderboard.csv").read_text().splitlines()))["system"] == f"'{name}"
    tokens = MarkdownIt("commonmark").enable("table").parse(Path("board/leaderboard.md").read_text())
    texts = ["".join(part.content for part in each.children if part.type == "text") for each in tokens if each.children]
    assert texts.count(name) == 4
    latex = Path("board/leaderboard.tex").read_text()
    assert latex.count(r"\end{tabular}") == 1
    assert latex.count(r"50\% \& \$x\_1\$ \textbar{}") == latex.count("alert(1)") >= 3


def test_measured_agreement_is_shown_only_for_the_settings_that_were_measured(json_of):
    board = json_of(
        "run", "good.jsonl", "--references", "references.jsonl", *QUESTIONS, "--metrics", "cider", "cider:eos=true"
    )
    assert board["columns"]["cider"]["agreement"]["flickr8k-expert"]["value"] == pytest.approx(0.439, abs=0.001)
    assert board["columns"]["cider:eos=true"]["agreement"] == {}
    text = Path("board/leaderboard.md").read_text()
    assert "Correlation with human ratings. cider: 0.44 (Flickr8k-Expert, Kendall c) and 0.33 (THumB, Pearson)." in text
    assert not any("THumB" in line for line in text.splitlines() if line.startswith("|"))


def test_every_format_defines_each_metric_by_its_docstring(output_of):
    @metric
    def sofas(caption):
        """Whether the caption
        names a sofa.

        This is for programmers.
        """
        return "sofa" in caption

    metric("bare")(lambda caption: 1)
    Path("plan.toml").write_text('metrics = {sofas = "sofas", bare = "bare", B4 = "bleu_4"}')
    printed = output_of("run", "plan.toml", "good.jsonl", "--references", "references.jsonl", "--out", "board").out
    files = [Path("board", name).read_text() for name in ("index.html", "leaderboard.md", "leaderboard.tex")]
    for text in (printed, *files):
        assert "Whether the caption names a sofa." in text
        assert "programmers" not in text
        assert "It has no description" in text
        assert "4: BLEU over" in text
        assert "is a run of n words" in text
        assert "The reader is" not in text


def test_a_score_that_is_no_better_than_the_control_wins_nowhere(json_of, output_of):
    arguments = ["run", "blind.jsonl", write_system("lucky", lambda image: image == 0), *PRESENT]
    cell = json_of(*arguments)["columns"]["answer_present"]["cells"]["lucky"]
    assert (cell["rank"], cell["groups"]["b"]["rank"]) == (1, 1)
    assert cell["groups"]["b"]["against_control"]["difference"] == pytest.approx(1 / 20)
    page, latex = Path("board/index.html").read_text(), Path("board/leaderboard.tex").read_text()
    assert 'class="first"' not in page
    assert r"\mathbf" not in latex
    for text in (page, latex, output_of(*arguments).out):
        assert "no system is significantly better than the control" in text


def test_nothing_is_bold_where_the_control_failed(output_of):
    metric("fragile")(lambda caption: len(caption) / caption.startswith("A"))
    inputs = ["--references", "references.jsonl", "--metrics", "fragile", "--out", "board"]
    assert "fragile: no winner" in output_of("run", "good.jsonl", "blind.jsonl", *inputs, status=1).out
    assert r"\mathbf" not in Path("board/leaderboard.tex").read_text()


@pytest.mark.parametrize(
    ("systems", "verdict"),
    [
        ("good odd", "good is significantly better than every other system"),
        ("odd even", "no two systems differ significantly"),
        ("even odd blind", "no single winner, but nothing is significantly better than even or odd"),
        ("good", "good is significantly better than the control"),
        ("guesser odd --control all", "no winner, because the best score is not shown to be better than its control"),
    ],
)
def test_the_verdict_says_what_the_tests_allow(systems, verdict, output_of):
    write_system("guesser", bool, ending=" " + " ".join(COLOURS))
    arguments = [f"{each}.jsonl" if Path(f"{each}.jsonl").exists() else each for each in systems.split()]
    assert f"answer_present: {verdict}." in output_of("run", *arguments, *PRESENT).out
