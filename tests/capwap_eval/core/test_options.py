from pathlib import Path
from typing import Literal

import pytest

from capwap_eval import InputError, metric, score


@pytest.fixture
def options_of():
    seen = {}

    @metric("knobs")
    def knobs(
        caption,
        count: int = 1,
        level: float | None = 0.5,
        eos: bool = False,
        mode: Literal["a", "b"] = "a",
        text: str = "",
        table: Path | None = None,
    ):
        seen.update(count=count, level=level, eos=eos, mode=mode, text=text, table=table)
        return 0

    def run(spec):
        assert list(score(["a dog"], metrics=spec)) == [spec]
        return seen

    return run


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("count=2.0", 2),
        ("level=2", 2.0),
        ("level=none", None),
        ("eos=true", True),
        ("mode=b", "b"),
        ("text=007", "007"),
        ('text="a, b"', "a, b"),
        ("table=C:/idf=1.json", Path("C:/idf=1.json")),
    ],
)
def test_options_take_their_declared_types(options_of, option, value):
    found = options_of(f"knobs:{option}")[option.partition("=")[0]]
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("knobs:cuont=2", "no option 'cuont'. Did you mean 'count'"),
        ("knobs:count=1.5", "must be a whole number"),
        ("knobs:level=nan", "must be a finite number"),
        ("knobs:eos=yes", "true or false"),
        ("knobs:mode=c", "'a' or 'b'"),
        ("knobs:count", "Write name:key=value"),
        ("knobs:count=1,count=2", "twice"),
        ("capwap:count=1", "takes no options"),
    ],
)
def test_wrong_options(options_of, spec, message):
    with pytest.raises(InputError, match=message):
        options_of(spec)


def test_spellings_of_one_spec_are_one_entry(options_of):
    report = score(["a dog"], metrics=["knobs:level=2,eos=true", "knobs: eos=True, level=2.0"])
    assert list(report) == ["knobs:level=2,eos=true"]
    assert "knobs:eos=true,level=2.0" in report
    assert "knobs:eos=true,level=3" not in report
