import re
import tomllib
from pathlib import Path

import pytest

from capwap_eval import InputError
from capwap_train._recipe.reading import BUILT_IN, load_recipe, parse_override
from capwap_train._recipe.schema import Data
from support import ROOT


def recipe_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "recipe.toml").write_text(text, encoding=encoding)
    return load_recipe(tmp_path / "recipe.toml")


def test_the_paper_recipe_has_the_papers_figures():
    recipe = load_recipe("paper")
    assert [value for _, value in recipe.model][1:6] == [6, 512, 8, 2048, 64]
    assert (recipe.decoding.beams, recipe.decoding.length_penalty) == (3, 0.6)
    assert (recipe.mle.batch_size, recipe.rl.batch_size, recipe.rl.steps) == (256, 128, 120_000)
    assert (recipe.rl.rollouts, recipe.rl.candidates, recipe.rl.baseline) == ("beams", 16, "self-critical")
    text = BUILT_IN["paper"].read_text()
    assert all(re.search(rf"# .*\b{key}\b", text) for key in Data.model_fields)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_recipe_loads(name):
    assert getattr(load_recipe(name), "reward" if name == "vlm" else "stages")


@pytest.mark.parametrize("paper", ["capwap", "siglip"])
def test_every_recipe_of_a_reproduction_loads(paper):
    paths = list((ROOT / "benchmarks" / "reproductions" / "results" / paper / "recipes").glob("*.toml"))
    assert paths
    assert all(load_recipe(path).stages for path in paths)


def test_the_recipes_in_the_docs_load(tmp_path):
    blocks = re.findall(
        r"```toml\n(.*?)```", (ROOT / "docs" / "guides" / "training.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert blocks
    for index, block in enumerate(blocks):
        (tmp_path / ("vqa.toml" if index == 0 else "other.toml")).write_text(block)
        assert recipe_of(tmp_path, block).out.name == Path(tomllib.loads(block)["out"]).name


def test_layers_replace_keys_and_paths_follow_their_own_file(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "base.toml").write_text('extends = "cpu"\n[data]\ncaptions = "c.json"\n[rl]\nsteps = 7')
    (tmp_path / "mine.toml").write_text('extends = "shared/base.toml"\nstages = "rl"\n[rl]\nreward = "cider:eos=true"')
    recipe = load_recipe(tmp_path / "mine.toml", {"out": "here", "rl.kl_weight": 1})
    assert (recipe.data.captions, recipe.out) == (tmp_path / "shared" / "c.json", Path("here"))
    assert (recipe.stages, recipe.rl.steps, recipe.rl.kl_weight) == (["rl"], 7, 1)
    assert recipe.rl.reward == {"cider:eos=true": 1}
    assert recipe.model == load_recipe("cpu").model


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_from_notepad(tmp_path, encoding):
    assert recipe_of(tmp_path, "seed = 3\r\n", encoding).seed == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[rl]\nlearning_rat = 0.1", "no key 'rl.learning_rat'. Did you mean 'learning_rate'"),
        ("[modle]\nlayers = 2", "no key 'modle'. Did you mean 'model'"),
        ("[rl]\nout = 'x'", "no key 'rl.out'"),
        ("[rl]\nsteps = '5'", "rl.steps is '5'. It should be a valid integer"),
        ("[rl]\nsteps = 0", "rl.steps is 0. It should be greater than or equal to 1"),
        ("[rl]\nlearning_rate = nan", "rl.learning_rate is nan"),
        ("[rl]\nbaseline = 'greedy'", "'self-critical' or 'mean'"),
        ("[rl]\ncandidates = 1", r"in \[rl\], a single candidate"),
        ("[model]\nheads = 7", "not a multiple of the 7 heads"),
        ("[conditional]\nprompt = '{text}'", "lacks {answer}"),
        ("rl = 3", "rl is 3. Give a table"),
        ("out = 3", "out is 3. Give a path"),
        ("stages = []", "stages is"),
        ("extends = 'cpus'", "Did you mean 'cpu'"),
        ("extends = ''", "no recipe ''"),
        ("extends = 'recipe.toml'", "extends itself"),
        ("extends = ['cpu', 3]", "in quotes, or a list"),
        ("extends = []", "in quotes, or a list"),
        ("[adversarial]\nlevel = 'sentence'", "has no constant_term"),
        ("seed = ", "not valid TOML"),
        pytest.param("seed = " + "9" * 5000, "thousands of digits", id="long number"),
        pytest.param("out = 0x" + "f" * 5000, "out is .*. Give a path", id="long hexadecimal number"),
        ("seed = " + "[" * 5000, "nested too deeply|not valid TOML"),
    ],
)
def test_a_fault_names_the_file_and_the_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        recipe_of(tmp_path, text)
    assert "recipe.toml" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("rl.steps=5", 5),
        ("rl.learning_rate = 1e-4", 1e-4),
        ("out=2024", "2024"),
        ("out=runs/a b", "runs/a b"),
        ("rl.reward=cider:eos=true", "cider:eos=true"),
        ("rl.reward={qa_f1 = 2}", {"qa_f1": 2}),
        ('stages=["mle", "rl"]', ["mle", "rl"]),
    ],
)
def test_overrides(text, value):
    key, parsed = parse_override(text)
    assert parsed == value
    assert load_recipe("cpu", {key: parsed}) != load_recipe("cpu")


def test_an_override_with_thousands_of_digits_is_refused():
    with pytest.raises(InputError, match="The setting 'seed'"):
        load_recipe("cpu", dict([parse_override("seed=" + "9" * 5000)]))


def test_a_method_is_laid_over_a_size_without_undoing_it(tmp_path):
    (tmp_path / "recipe.toml").write_text('extends = ["up-down-cpu", "rairl-rl"]')
    recipe, size = load_recipe(tmp_path / "recipe.toml"), load_recipe("up-down-cpu")
    assert (recipe.model, recipe.adversarial.steps) == (size.model, size.adversarial.steps)
    assert (recipe.stages, recipe.adversarial.rl_weight) == (["mle", "adversarial"], 1)
    assert recipe.rl.reward == {"spice_fast": 1}
