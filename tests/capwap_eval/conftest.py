import json

import pytest

from capwap_eval.bench._main import main


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def output_of(capsys):
    def output(*arguments, status=0):
        assert main(list(map(str, arguments))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return output


@pytest.fixture
def json_of(output_of):
    return lambda *arguments, status=0: json.loads(output_of(*arguments, "--format", "json", status=status).out)


@pytest.fixture
def error_of(output_of):
    return lambda *arguments: output_of(*arguments, status=2).err


@pytest.fixture
def bench(capsys, monkeypatch):
    """With chunks of a few rows, so that small files have many."""
    from shard_files import Command

    monkeypatch.setattr("capwap_eval._streaming.shards.CHUNK_ROWS", 16)
    return Command(capsys)
