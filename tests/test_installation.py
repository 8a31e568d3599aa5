"""Install the project as users do, in new environments outside the checkout."""

import json
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, run, write_lines

UV = [sys.executable, "-m", "uv"]
NEEDS_EXTRA = {
    "capwap-bench score data.jsonl --metrics meteor": "java",
    "capwap-bench score data.jsonl --metrics grammar_errors": "grammar",
    "capwap-bench score data.jsonl --metrics spice_fast adjective_rate": "nlp",
    "capwap-train features rows.tsv --out features": "train",
    "python -c 'from capwap_eval.adapters import TorchMetric; TorchMetric(\"length\")'": "torchmetrics",
}
NEEDS_NONE = [
    "capwap-bench score data.jsonl --metrics blend",
    "capwap-bench audit --captions data.jsonl --metrics length",
    "capwap-bench fit data.jsonl --metrics bleu_1 object_recall --out blend.json",
    "capwap-bench metrics",
    "capwap-bench doctor --reader nobody/not-downloaded",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("capwap_eval", "capwap_train", "plugins"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(*UV, "build", "--out-dir", folder, source)
    return next(folder.glob("*.whl"))


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Only what the project declares is installed. uv links it from its cache, which keeps this quick."""
    # Each new environment has the same path, so that torch and the rest are compiled once for all of them.
    environment = tmp_path_factory.getbasetemp() / "environment"
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(environment.with_name("bytecode")))
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def installed(*requirements):
        run(*UV, "venv", "--python", sys.executable, environment)
        run(*UV, "pip", "install", "--python", environment, *requirements)
        return environment / "bin"

    yield installed
    shutil.rmtree(environment, ignore_errors=True)


def files_under(*folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*")}


def test_the_wheel_holds_the_packages_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        tops = {Path(name).parts[0] for name in archive.namelist()}
        assert "capwap_train/recipes/paper.toml" in archive.namelist()
    packages = {name for name in tops if not name.endswith(".dist-info")}
    assert packages == {"capwap_eval", "capwap_plugins", "capwap_train"}


def test_without_extras_the_plain_metrics_work_and_training_names_its_extra(install, wheel, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        assert sum(name.endswith("Server.java") for name in archive.namelist()) == 2
    (tmp_path / "captions.jsonl").write_text('{"image_id": 1, "caption": "a dog", "references": ["a dog"]}')
    command = [install(wheel) / "capwap-bench", "score", tmp_path / "captions.jsonl", "--format", "json", "--metrics"]
    scores = json.loads(run(*command, "cider:idf=coco", "object_recall").stdout)["scores"]
    assert scores == {"cider:idf=coco": pytest.approx(5), "object_recall": 1}
    assert "capwap[train]" in run(command[0].with_name("capwap-train"), "run", "cpu", status=1).stderr


def test_without_extras_the_pages_and_the_plot_are_written(install, wheel, tmp_path):
    program = install(wheel) / "capwap-bench"
    records = [{"image_id": size, "caption": "a dog " * size, "rating": size} for size in (1, 2)]
    files = [write_lines(tmp_path / name, records) for name in ("a.jsonl", "b.jsonl")]
    run(program, "run", *files, "--metrics", "length", "--out", tmp_path)
    run(program, "ab", "page", *files, "--out", tmp_path)
    run(program, "correlate", files[0], "--metrics", "length", "--plot", tmp_path / "plot.svg")
    assert "People: THumB" in (tmp_path / "index.html").read_text(encoding="utf-8")
    assert "a dog a dog" in (tmp_path / "rate.html").read_text(encoding="utf-8")
    assert "Kendall b" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("extra", ["", *sorted(set(NEEDS_EXTRA.values()))])
def test_with_each_extra_a_command_works_or_names_the_extra_that_it_needs(install, wheel, extra, tmp_path):
    programs = install(f"{wheel}[{extra}]" if extra else wheel)
    texts = ("a dog runs", "a red cat", "two birds fly")
    records = [
        {"image_id": n, "caption": text, "references": ["a dog runs fast"], "rating": n} for n, text in enumerate(texts)
    ]
    write_lines(tmp_path / "data.jsonl", records)
    (tmp_path / "rows.tsv").write_text("1\t8\t8\t1\tAAAAAAAAAAAAAIA/AACAPw==\tAACAPw==\n")
    for command, needed in (NEEDS_EXTRA | ({} if extra else dict.fromkeys(NEEDS_NONE, ""))).items():
        program, *arguments = shlex.split(command)
        done = run(programs / program, *arguments, cwd=tmp_path, status=int(needed not in ("", extra)))
        assert needed in ("", extra) or f"capwap[{needed}]" in done.stderr, command


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_in_a_new_environment_and_writes_only_to_the_cache(install, origin, wheel, source, tmp_path):
    programs = install(wheel if origin == "wheel" else f"git+{source.as_uri()}")
    before = files_under(tmp_path, programs.parent)
    cache = source.parent / f"cache-{origin}"
    done = run(programs / "capwap-bench", "demo", "--format", "json", cwd=tmp_path, CAPWAP_CACHE=str(cache))
    assert json.loads(done.stdout)["scores"]["qa_f1"] > 0.7
    assert "warning" not in done.stderr
    assert files_under(tmp_path, programs.parent) == before
    shutil.rmtree(cache)


def test_the_template_plugin_installs_and_passes_its_own_tests(install, wheel, source, tmp_path):
    programs = install(wheel, source / "plugins" / "template", "pytest")
    (tmp_path / "captions.json").write_text('{"1": "a red sofa", "2": "a dog"}')
    (tmp_path / "references.json").write_text('{"1": ["a sofa"], "2": ["a dog"]}')
    arguments = ["captions.json", "--references", "references.json", "--metrics", "template", "--format", "json"]
    done = run(programs / "capwap-bench", "score", *arguments, cwd=tmp_path)
    assert json.loads(done.stdout)["scores"] == {"names_colours": 0.5, "unseen_words": 0.2}
    shutil.copy(source / "plugins" / "template" / "test_template.py", tmp_path)
    assert "2 passed" in run(programs / "pytest", "test_template.py", cwd=tmp_path).stdout
