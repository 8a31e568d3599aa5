"""Install the project as users do, in new environments outside the checkout."""

import json
import shlex
import shutil
import sys
import zipfile
from email import message_from_bytes
from pathlib import Path

import pytest

from benchmarks.speed.install_size import LIMIT_MB, megabytes
from support import ROOT, run, write_lines

pytestmark = pytest.mark.slow

UV = [sys.executable, "-m", "uv"]
NEEDS_EXTRA = {
    "capwap-bench score data.jsonl --metrics meteor": "java",
    "capwap-bench score data.jsonl --metrics grammar_errors": "grammar",
    "capwap-bench score data.jsonl --metrics spice_fast adjective_rate": "nlp",
    "capwap-train features rows.tsv --out features": "train",
    "python -c 'from capwap_eval.adapters import TorchMetric; TorchMetric(\"length\")'": "torchmetrics",
}
NEEDS_NONE = [
    "capwap-bench audit --captions data.jsonl --metrics length",
    "capwap-bench fit data.jsonl --metrics bleu_1 object_recall --out blend.json",
    "capwap-bench metrics",
    "capwap-bench doctor --reader nobody/not-downloaded",
    "capwap-bench run data.jsonl other.jsonl --metrics length --out .",
    "capwap-bench ab page data.jsonl other.jsonl --out .",
]
PLOT = "capwap-bench correlate data.jsonl --metrics length --plot plot.svg"
BLEND = "capwap-bench score data.jsonl --metrics blend"
SERVED = """import sys, numpy
from capwap_eval.toolkit import Prompt, load_chat_model
print(load_chat_model(sys.argv[1]).write([Prompt("Describe it.", numpy.zeros((8, 8, 3)))]))"""
NOT_IN_LITE = [
    PLOT,
    BLEND,
    "capwap-bench demo --precision bf16",
    "capwap-bench demo --device cuda",
    "capwap-train run cpu",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes are tested too."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("capwap_eval", "capwap_train", "plugins", "lite"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy the working tree"]):
        run(*git, *command, cwd=folder)
    return folder


def built(project, folder):
    """uv builds the wheel from the sdist, which tests both."""
    run(*UV, "build", "--out-dir", folder, project)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    return built(source, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def lite_wheel(source, tmp_path_factory):
    return built(source / "lite", tmp_path_factory.mktemp("dist"))


@pytest.fixture
def command(tmp_path):
    """Runs a command line of an environment in a folder with two small files of captions."""
    texts = ("a dog runs", "a red cat sits", "two birds")
    records = [
        {"image_id": n, "caption": text, "references": ["a dog runs fast"], "rating": n} for n, text in enumerate(texts)
    ]
    write_lines(tmp_path / "data.jsonl", records)
    write_lines(tmp_path / "other.jsonl", [record | {"caption": "a dog a dog"} for record in records])
    (tmp_path / "rows.tsv").write_text("1\t8\t8\t1\tAAAAAAAAAAAAAIA/AACAPw==\tAACAPw==\n")

    def ran(programs, line, **settings):
        program, *arguments = shlex.split(line)
        return run(programs / program, *arguments, cwd=tmp_path, **settings)

    return ran


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Only what the project declares is installed. uv links it from its cache, which keeps this quick."""
    # Each new environment has the same path, so that torch and the rest are compiled once for all of them.
    environment = tmp_path_factory.getbasetemp() / "environment"
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(environment.with_name("bytecode")))
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)

    def installed(*requirements):
        if not environment.exists():
            run(*UV, "venv", "--python", sys.executable, environment)
        run(*UV, "pip", "install", "--python", environment, *requirements)
        return environment / "bin"

    yield installed
    shutil.rmtree(environment, ignore_errors=True)


def files_under(*folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*")}


def contents(wheel):
    """Each file's bytes, under a name that does not depend on the distribution's."""
    with zipfile.ZipFile(wheel) as archive:
        return {name.rpartition(".dist-info/")[2]: archive.read(name) for name in archive.namelist()}


def assert_the_demo_runs(programs, command, folder, **environment):
    """And that it writes only to the cache."""
    before = files_under(folder, programs.parent)
    done = command(programs, "capwap-bench demo --format json", **environment)
    assert json.loads(done.stdout)["scores"]["qa_f1"] > 0.7
    assert "warning" not in done.stderr
    assert files_under(folder, programs.parent) == before


def assert_the_plain_jobs_work(programs, command, folder):
    write_lines(folder / "one.jsonl", [{"image_id": 1, "caption": "a dog", "references": ["a dog"]}])
    done = command(programs, "capwap-bench score one.jsonl --format json --metrics cider:idf=coco object_recall")
    assert json.loads(done.stdout)["scores"] == {"cider:idf=coco": pytest.approx(5), "object_recall": 1}
    for line in NEEDS_NONE:
        command(programs, line)
    assert "(THumB, Pearson)" in (folder / "index.html").read_text(encoding="utf-8")
    assert "a dog a dog" in (folder / "rate.html").read_text(encoding="utf-8")


def assert_commands_work_or_name_their_extra(programs, command, extra=None):
    for line, needed in NEEDS_EXTRA.items():
        done = command(programs, line, status=int(needed != extra))
        assert needed == extra or f"capwap[{needed}]" in done.stderr, line


def test_the_wheel_holds_the_packages_and_nothing_else(wheel):
    names = contents(wheel)
    assert {Path(name).parts[0] for name in names if "/" in name} == {"capwap_eval", "capwap_plugins", "capwap_train"}
    assert names.keys() - {name for name in names if "/" in name} == {"METADATA", "RECORD", "WHEEL", "entry_points.txt"}
    assert "capwap_train/recipes/paper.toml" in names
    assert sum(name.endswith("Server.java") for name in names) == 2


def test_the_two_wheels_differ_only_in_name_and_dependencies(wheel, lite_wheel):
    full, lite = contents(wheel), contents(lite_wheel)
    assert {name for name in full | lite if full.get(name) != lite.get(name)} == {"METADATA", "RECORD"}
    full, lite = (message_from_bytes(each["METADATA"]) for each in (full, lite))
    assert (lite["Version"], lite["Requires-Python"]) == (full["Version"], full["Requires-Python"])
    assert set(lite.get_all("Requires-Dist")) < set(full.get_all("Requires-Dist"))


def test_capwap_from_a_wheel_without_extras(install, wheel, command, tmp_path):
    programs = install(wheel)
    assert_the_demo_runs(programs, command, tmp_path)
    assert_the_plain_jobs_work(programs, command, tmp_path)
    assert_commands_work_or_name_their_extra(programs, command)
    assert "capwap[train]" in command(programs, "capwap-train run cpu", status=1).stderr
    command(programs, BLEND)
    command(programs, PLOT)
    assert "Kendall b" in (tmp_path / "plot.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("extra", sorted(set(NEEDS_EXTRA.values())))
def test_with_each_extra_a_command_works_or_names_the_extra_that_it_needs(install, wheel, command, extra):
    assert_commands_work_or_name_their_extra(install(f"{wheel}[{extra}]"), command, extra)


def test_lite_from_a_wheel_does_the_main_job_and_stays_small(
    install, lite_wheel, command, tmp_path, monkeypatch, chat_server
):
    monkeypatch.delenv("PYTHONPYCACHEPREFIX")  # the bytecode counts
    programs = install(lite_wheel, "--compile-bytecode")
    assert "No module named 'torch'" in command(programs, "python -c 'import torch'", status=1).stderr
    cache = programs.parent.with_name("empty-cache")
    assert_the_demo_runs(programs, command, tmp_path, CAPWAP_CACHE=str(cache))
    shutil.rmtree(cache)
    assert_the_plain_jobs_work(programs, command, tmp_path)
    assert run(programs / "python", "-c", SERVED, chat_server.url, cwd=tmp_path).stdout == "['A reply.']\n"
    for line in NOT_IN_LITE:
        message = command(programs, line, status=1).stderr
        assert "pip install" in message and "Traceback" not in message, line
    install("pip", "--compile-bytecode")
    assert 300 < megabytes(programs.parent) < LIMIT_MB


@pytest.mark.parametrize("fragment", ["", "#subdirectory=lite"], ids=["capwap", "lite"])
def test_the_demo_runs_from_a_git_url(install, source, fragment, command, tmp_path):
    assert_the_demo_runs(install(f"git+{source.as_uri()}{fragment}"), command, tmp_path)


def test_with_both_installed_each_plugin_loads_once_and_the_doctor_says_what_to_do(install, wheel, lite_wheel, command):
    def checks(status):
        done = command(programs, "capwap-bench doctor --reader nobody/not-downloaded --format json", status=status)
        return json.loads(done.stdout)["checks"]

    programs = install(lite_wheel)
    alone = checks(status=0)
    install(wheel, "--no-deps")
    both = checks(status=1)
    assert both["plugins"] == alone["plugins"]
    assert "torch is not installed" in both["libraries"]["detail"]
    assert (alone["capwap"]["status"], both["capwap"]["status"]) == ("ok", "note")
    assert "pip uninstall capwap capwap-lite" in both["capwap"]["detail"]

    (metadata,) = programs.parent.glob("lib/*/site-packages/capwap_lite-*/METADATA")
    older = metadata.read_text(encoding="utf-8").replace("\nVersion: ", "\nVersion: 0.0.")
    metadata.unlink()  # it is a link into uv's cache
    metadata.write_text(older, encoding="utf-8")
    assert checks(status=1)["capwap"]["status"] == "problem"


def test_the_template_plugin_installs_and_passes_its_own_tests(install, wheel, source, tmp_path):
    programs = install(wheel, source / "plugins" / "template", "pytest")
    (tmp_path / "captions.json").write_text('{"1": "a red sofa", "2": "a dog"}')
    (tmp_path / "references.json").write_text('{"1": ["a sofa"], "2": ["a dog"]}')
    arguments = ["captions.json", "--references", "references.json", "--metrics", "template", "--format", "json"]
    done = run(programs / "capwap-bench", "score", *arguments, cwd=tmp_path)
    assert json.loads(done.stdout)["scores"] == {"names_colours": 0.5, "unseen_words": 0.2}
    shutil.copy(source / "plugins" / "template" / "test_template.py", tmp_path)
    assert "2 passed" in run(programs / "pytest", "test_template.py", cwd=tmp_path).stdout
