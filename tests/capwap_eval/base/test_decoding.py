import codecs

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from capwap_eval import CapwapWarning, InputError
from capwap_eval.toolkit import read_text

TEXT = "1,Un café “noir”\r\n2,£5 ½ €3\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(data):
        path = tmp_path_factory.getbasetemp() / "text.txt"
        path.write_bytes(data)
        return read_text(path)

    return read


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\x1a\ufeff")))
@example("\U0001f436\U0001f431")
@example("狗")
@example("cafÃ© â€™")
@example("\x07\x1b[0m")
@example('GIF89a <meta charset="windows-1252"> é')
def test_valid_utf_8_is_read_as_utf_8(read, text):
    assert read(text.encode()) == text
    assert read(text.encode("utf-8-sig") * 2) == f"{text}\ufeff{text}"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("mark", ["\ufeff", ""])
def test_wide_encodings_with_and_without_a_mark(read, encoding, mark):
    assert read((mark + TEXT).encode(encoding)) == TEXT


@pytest.mark.parametrize("text", [TEXT, TEXT + " ", "é"])
def test_windows_1252_is_read_with_a_warning(read, text):
    with pytest.warns(CapwapWarning, match="line 1.*Windows-1252"):
        assert read(text.encode("cp1252")) == text


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode() + TEXT.encode("cp1252"),
        "\U0001f436 ".encode() + b"caf\xe9",
        codecs.BOM_UTF8 + TEXT.encode("cp1252"),
        TEXT.encode("utf-16")[:-1],
        TEXT.encode("utf-16-le")[:-1],
        b"not Windows-1252: \x81",
    ],
    ids=range(6),
)
def test_a_damaged_or_mixed_file_is_refused(read, data):
    with pytest.raises(InputError, match=r"text\.txt.*the bytes are not valid"):
        read(data)


def test_a_stray_nul_is_not_taken_for_utf_16(read):
    with pytest.raises(InputError, match="NUL byte"):
        read(b"A\0 dog runs.\n ")
