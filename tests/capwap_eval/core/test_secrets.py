import pickle
import traceback
from pathlib import Path
from typing import Annotated

import pytest

from capwap_eval import InputError, Metric, PluginError, SetupError, audit, compare, correlate, metric, reward, score
from capwap_eval.adapters import TRLReward
from support import write_lines

KEY = "opensesame"
RATED = [{"image_id": n, "caption": "dog " * n, "rating": n} for n in range(1, 9)]


@pytest.fixture(params=["judge:api_key", "judge:pin", "panel:api_key", "panel:pin"])
def spec(request):
    """Its metric gives 0 unless the secret has reached it."""

    def value(caption, level, *secrets):
        if caption == "fail":
            raise ConnectionError(f"401 for ?key={''.join(filter(None, secrets))}")
        return level * len(caption) * (KEY in secrets)

    @metric
    def judge(caption, level=1, api_key="", pin: Annotated[str, "secret"] | None = None):
        return value(caption, level, api_key, pin)

    @metric("panel")
    class Panel(Metric):
        def __init__(self, level: int = 1, api_key: str = "", pin: Annotated[str | None, "secret"] = None):
            if level < 0:
                raise ValueError(f"no level {level} for {api_key}{pin or ''}")
            self.settings = level, api_key, pin

        def measure(self, examples):
            return [value(each.caption, *self.settings) for each in examples]

    return f"{request.param}={KEY}"


def test_a_secret_reaches_the_metric_and_is_in_no_key_or_signature(spec):
    name = spec.partition(":")[0]
    report = score({1: "dog", 2: "cat"}, metrics=[f"{spec},level=2", f"{spec},level=2"])
    assert dict(report) == {f"{name}:level=2": 6}
    assert report.signature[f"{name}:level=2"]["options"] == {"level": 2}
    other = score({1: "dog", 2: "cat"}, metrics=f"{spec}-renewed,level=2")
    assert compare(report, other)[f"{name}:level=2"].difference == 6
    made = pickle.loads(pickle.dumps(reward({spec: 2})))
    assert (made.parts(["dog"]), repr(made), TRLReward(spec).__name__) == ({name: [6]}, f"Reward(+2 {name})", name)


def test_no_verb_shows_it(spec):
    found = correlate(RATED, combinations=f"{spec} + 0.5*length")
    assert [each["spearman"] for each in found.values()] == [pytest.approx(1)] * 3
    attacked = audit(spec, captions={1: "A dog sleeps."}, attacks="repetition")
    assert next(iter(attacked.values()))["repetition"]["attack_wins"] == 1
    assert KEY not in f"{found}{found.signature}{found.per_caption}{attacked}"


def test_no_command_prints_or_writes_it(spec, output_of):
    write_lines(Path("rated.jsonl"), RATED)
    commands = [
        ["score", "rated.jsonl", "--save", "report.json", "--per-caption", "rows.csv"],
        ["run", "rated.jsonl", "--out", "board"],
        ["fit", "rated.jsonl", "--out", "blend.json"],
    ]
    printed = [output_of(*command, "--metrics", spec) for command in commands]
    written = [f"{path} {path.read_text()}" for path in Path().rglob("*") if path.is_file()]
    assert len(written) > 8
    assert KEY not in f"{printed}{written}"


@pytest.mark.parametrize(
    "mistake",
    [
        lambda spec: score(["fail"], metrics=spec),
        lambda spec: score(["dog"], metrics=f"{spec},levle=2"),
        lambda spec: score(["dog"], metrics=f"{spec},level"),
        lambda spec: score(["dog"], metrics=spec.replace(":", " ")),
        lambda spec: score(["dog"], metrics=spec.replace("=", "x=")),
        lambda spec: score(["dog"], metrics=spec.replace("judge", "panel") + ",level=-1"),
        lambda spec: score(["dog"], metrics="length")[spec],
        lambda spec: reward({spec: "heavy"}),
        lambda spec: correlate(RATED, combinations=f"{spec} length"),
    ],
)
def test_no_error_shows_it(spec, mistake):
    with pytest.raises((InputError, PluginError, SetupError, KeyError)) as caught:
        mistake(spec)
    assert KEY not in "".join(traceback.format_exception(caught.value))


def test_an_object_and_a_default_are_safe_too_and_a_word_is_no_secret(output_of):
    @metric("counts")
    class Counts(Metric):
        def __init__(self, token="dog", password=KEY):
            self.token = token

        def measure(self, examples):
            return [each.caption.count(self.token) for each in examples]

    report = score(["a cat"], metrics=[Counts("cat"), Counts("hf_abc", password=f"{KEY}2")])
    assert dict(report) == {"counts:token=cat": 1, "counts": 0}
    assert report[f"counts:token=cat,password={KEY}"] == 1
    assert KEY not in f"{report.signature}{output_of('metrics', '--format', 'json').out}"
