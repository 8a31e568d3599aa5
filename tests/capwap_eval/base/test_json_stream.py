import gzip
import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capwap_eval import InputError
from capwap_eval._base import json_stream
from capwap_eval.toolkit import stream_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


@given(
    document=st.lists(VALUES, max_size=4) | st.dictionaries(st.text(), VALUES, max_size=4),
    chunk=st.integers(1, 40),
    indent=st.sampled_from([None, 2]),
    escaped=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    packed=st.booleans(),
)
def test_it_reads_what_json_reads_wherever_the_chunks_end(
    tmp_path_factory, document, chunk, indent, escaped, encoding, packed
):
    data = json.dumps(document, indent=indent, ensure_ascii=escaped).encode(encoding)
    path = tmp_path_factory.getbasetemp() / "streamed.json"
    path.write_bytes(gzip.compress(data) if packed else data)
    members = document.items() if isinstance(document, dict) else [(None, document)]
    expected = [(key, each) for key, value in members for each in (value if isinstance(value, list) else [value])]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "CHUNK_CHARACTERS", chunk)
        assert list(stream_json(path)) == expected


@pytest.mark.parametrize("chunk", [1, 7, 1000])
def test_joined_files_and_odd_values_are_read_as_json_reads_them(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", chunk)
    text = '[NaN, -Infinity, "NaN \\" NaN", Infinity, 1e400, -0.0, 0.1, 1e2, '
    text += '123456789012345678901234567890, "\ufeff[", "\\\\ud83d", "\\ud83d\\udc36"]\n'
    (tmp_path / "joined.json").write_bytes(text.encode("utf-8-sig") * 2)
    assert repr([value for _, value in stream_json(tmp_path / "joined.json")]) == repr(json.loads(text) * 2)


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b'{"a": "unfinished', "line 102: .* ends in the middle"),
        (b"1", "line 102: .* ends in the middle"),
        (b"\n]", "line 103: .* Remove the extra comma"),
        (b"{'a': 1}]", "line 102: .* straight double quotes"),
        (b'"caf\xe9"]', "line 102: the bytes are not valid utf-8"),
        (b"[" * 100_000, "record 101: .* nested too deeply"),
        (b'1]"unfinished', "line 102: not valid JSON"),
        (b"9" * 5000 + b"]", "line 102: a number is too long"),
        (b"\n1NaN]", "line 103: not valid JSON"),
        (rb'"\ud83d\u0041"]', "line 102: .* lone surrogate"),
        (rb'"\\\ud83d"]', "line 102: .* lone surrogate"),
        (rb'"\ude00"]', "line 102: .* lone surrogate"),
        (b'"' + b"a" * 300_000, "line 102: a record has more than 200,000 characters"),
    ],
    ids=range(13),
)
def test_a_fault_is_named_by_its_line(ending, message, tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", 64)
    monkeypatch.setattr(json_stream, "MAX_RECORD_CHARACTERS", 200_000)
    (tmp_path / "big.json").write_bytes(b"[\n" + b'{"a": 1},\n' * 100 + ending)
    with pytest.raises(InputError, match=f"big.json, {message}"):
        list(stream_json(tmp_path / "big.json"))


@pytest.mark.parametrize(
    ("content", "message"), [(b" ", "is empty"), (b"PK\x03\x04", "Unpack it"), (b"a,b", "not valid JSON")]
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(stream_json(tmp_path / "file"))


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", 2**16)
    (tmp_path / "big.json").write_text(json.dumps({"items": [{"text": "a" * 2000}] * 5000}))
    tracemalloc.start()
    try:
        assert sum(1 for _ in stream_json(tmp_path / "big.json")) == 5000
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()
