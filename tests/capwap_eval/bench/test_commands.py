import json
import sys

import pytest
from PIL import Image

from capwap_eval import Report, metric
from capwap_eval.bench._main import main
from support import CAPTIONS, QUESTIONS, run, write_lines
from tiny_models import save_tiny_model

SCORE = ["score", "captions.json", "--questions", "questions.jsonl"]
PRESENT = [*SCORE, "--metrics", "answer_present"]


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "captions.json").write_text(json.dumps(CAPTIONS))
    write_lines(tmp_path / "questions.jsonl", QUESTIONS)


def test_json_is_alone_on_standard_output_with_progress_and_warnings_apart(tmp_path):
    write_lines(tmp_path / "questions.jsonl", QUESTIONS[2:])
    reader = save_tiny_model(tmp_path / "reader", seed=5)
    done = run(sys.executable, "-m", "capwap_eval.bench", *SCORE, "--reader", reader, "--format", "json")
    assert list(json.loads(done.stdout)) == ["scores", "intervals", "coverage", "groups", "signature", "inputs"]
    assert json.loads(done.stdout)["scores"]["answer_present"] == 1
    assert "warning: captions.json covers 2 images" in done.stderr
    assert "Preparing the reader" in done.stderr


@pytest.mark.parametrize(
    ("form", "line"),
    [
        ("table", "answer_present  66.67  [50.00, 100.00]       2"),
        ("markdown", "| answer_present | 66.67 | [50.00, 100.00] | 2 |"),
        ("csv", f"answer_present,{2 / 3},0.5,1.0,2,"),
    ],
)
def test_formats(output_of, form, line):
    assert line in output_of(*PRESENT, "--format", form).out.splitlines()


def test_per_caption_results_and_the_saved_report(output_of, tmp_path):
    output_of(*PRESENT, "--per-caption", "out/rows.jsonl", "--save", "report.json")
    rows = [json.loads(line) for line in (tmp_path / "out" / "rows.jsonl").read_text().splitlines()]
    assert rows[1] == {
        "image_id": "2",
        "caption": CAPTIONS[2],
        "answer_present": 1,
        "evidence": {
            "answer_present": [
                {"question": "Where is the cat?", "best_gold": "box", "score": 1, "start": 16, "end": 19}
            ]
        },
    }
    assert Report.load("report.json")["answer_present"] == 2 / 3


def test_the_precision_shows_in_the_signature(output_of, tmp_path):
    reader = str(save_tiny_model(tmp_path / "reader"))
    found = json.loads(output_of(*SCORE, "--reader", reader, "--precision", "bf16", "--format", "json").out)
    assert found["signature"]["qa_f1"]["reader"]["precision"] == "bf16"


def test_every_input_has_a_flag(output_of, tmp_path):
    @metric
    def total(caption, references, objects, image, train_captions, bonus):
        return len(references) + len(objects) + image.width + len(train_captions) + bonus

    record = {"references": ["a"], "objects": ["b", "c"], "bonus": 100}
    write_lines(tmp_path / "all.jsonl", [{"image_id": image_id, **record} for image_id in CAPTIONS])
    for image_id in CAPTIONS:
        Image.new("RGB", (10, 1)).save(tmp_path / f"{image_id}.png")
    flags = [
        each for name in ("references", "objects", "train-captions", "fields") for each in (f"--{name}", "all.jsonl")
    ]
    printed = output_of("score", "captions.json", *flags, "--images", ".", "--metrics", "total", "--format", "json")
    assert json.loads(printed.out)["scores"] == {"total": 1 + 2 + 10 + 2 + 100}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "gone.json"], "There is no file gone.json"),
        (["score", "captions.json"], "--questions"),
        ([*SCORE, "--metrics", "qa_f2"], "Did you mean 'qa_f1'"),
        ([*PRESENT, "--per-caption", "./questions.jsonl"], "would overwrite the questions file"),
        ([*PRESENT, "--save", "a.json", "--per-caption", "a.json"], "would overwrite the output of --save"),
        ([*PRESENT, "--save", "."], "is a folder"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(output_of, arguments, message):
    printed = output_of(*arguments, status=2)
    assert not printed.out
    assert len(printed.err.splitlines()) == 1
    assert message in printed.err


def test_an_ascii_terminal_gets_escapes_and_no_crash(tmp_path):
    write_lines(tmp_path / "questions.jsonl", [{**each, "group": "caf\u00e9"} for each in QUESTIONS])
    assert "caf\\xe9" in run(sys.executable, "-m", "capwap_eval.bench", *PRESENT, PYTHONIOENCODING="ascii").stdout


def test_strict(output_of, tmp_path):
    write_lines(tmp_path / "questions.jsonl", QUESTIONS[2:])
    assert "Make the sets match" in output_of(*PRESENT, "--strict", status=2).err


def test_a_second_question_file_is_not_dropped_in_silence(capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*PRESENT, "--questions", "more.jsonl"])
    assert "--questions" in capsys.readouterr().err.splitlines()[-1]


def test_metrics_lists_options_and_presets(output_of):
    listed = json.loads(output_of("metrics", "--format", "json").out)
    assert listed["metrics"]["qa_f1"]["options"] == {"no_answer_threshold": None}
    assert listed["presets"]["capwap"] == ["qa_em", "qa_f1", "qa_supported", "answer_present"]
    for form in ("table", "csv", "markdown"):
        assert "no_answer_threshold" in output_of("metrics", "--format", form).out


@pytest.mark.slow
@pytest.mark.usefixtures("stored_results")
def test_the_demo_tells_detailed_captions_from_generic_ones_and_the_doctor_finds_its_reader(output_of):
    compared = output_of("demo").out.partition("Detailed (A) against generic (B)")[2]
    _, detailed, generic, *_, p_value = next(line for line in compared.splitlines() if "qa_f1" in line).split()
    assert float(detailed) > float(generic) + 30
    assert float(p_value) < 0.01
    checks = json.loads(output_of("doctor", "--format", "json").out)["checks"]
    assert {check["status"] for check in checks.values()} == {"ok"}


def test_the_doctor_downloads_nothing_and_fails_on_a_problem(output_of, tmp_path):
    assert "not downloaded yet" in output_of("doctor", "--reader", "nobody/nothing").out
    assert "has no config.json" in output_of("doctor", "--reader", str(tmp_path), status=1).out
