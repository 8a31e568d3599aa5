"""The learned rewards of siglip_runs.py: whether they look at the image, and the rAIRL paper's Tables 1, 2 and 7.

DATA holds photos/, human/flickr8k/ with its images/, and human/composite/. WORK is the folder of siglip_runs.py;
what is measured is kept in its figures/, so that the script can resume.
"""

import argparse
import random
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.common import kept, record
from benchmarks.reproductions.capwap_judge import neighbours, read_captions, shown
from benchmarks.reproductions.rairl_sight import finds_swapped_object, prefers_own_caption
from benchmarks.reproductions.siglip_runs import FEATURES, FOLDER, SEEDS
from benchmarks.reproductions.training_runs import command
from capwap_eval import compare, correlate, score
from capwap_eval._base.tables import Table, as_markdown
from capwap_eval._inputs.annotations import load_annotations
from capwap_plugins.learned import compactness
from capwap_train import diagnose
from capwap_train._captioner.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from capwap_train._captioner.discriminator import Discriminator
from capwap_train._features.store import Features, writing
from capwap_train._learned.diagnosis import rewrite
from capwap_train._main import keep_freed_memory
from capwap_train._recipe.reading import load_recipe
from capwap_train._recipe.schema import Recipe

REWARDS = {
    "likelihood": "seed0/untrained/adversarial",
    **{name: f"seed0/{name}/adversarial" for name in ("paper-converged", "paper-early", "mismatched")},
    "no-swaps": "seed0/no-swaps/matching",
    **{f"matching-{seed}": f"seed{seed}/matching/matching" for seed in SEEDS},
}
"""Each one's stage. The first is a discriminator before its first step, which gives MLE's log-probability."""
EXAMINED = ("likelihood", "paper-early", "mismatched", "matching-0")
SOURCE = FOLDER / "baseline-0.json"
SETS: dict[str, tuple[str, str, str, dict[str, Any]]] = {
    "expert": ("flickr8k-expert", "flickr8k", "kendall_c", {}),
    "composite": ("composite", "composite", "pearson", {"group": "flickr8k", "protocol": "rairl"}),
}


class Experiment:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work
        self.references = load_annotations("references", data / "photos" / "captions_test.json").values
        command("features", data / "human" / "flickr8k" / "images", "--out", work / "features", *FEATURES)
        self.features = Features(work / "features")
        mle = load_checkpoint(work / "seed0" / "mle" / "mle").captioner
        recipe = load_recipe("rairl")
        assert isinstance(recipe, Recipe)
        untrained = Discriminator(mle, recipe.adversarial.discrimination)
        save_checkpoint(self.checkpoint("likelihood"), Checkpoint(mle, {}, {}, untrained))

    def checkpoint(self, name: str) -> Path:
        """The last: the best is chosen for its captioner, not for its reward."""
        return self.work / REWARDS[name] / "last"

    def spec(self, name: str, features: str = "features") -> str:
        return f'airl:checkpoint="{self.checkpoint(name)}",features="{self.work / features}"'

    def sight(self, name: str) -> dict[str, Any]:
        objects, spec = load_annotations("objects", self.data / "photos" / "objects.json").values, self.spec(name)
        words = finds_swapped_object(spec, self.references, objects)
        return {"own_caption": prefers_own_caption(spec, self.references), **words}

    def compactness(self) -> dict[str, Any]:
        return compactness(SOURCE, {name: self.spec(name) for name in EXAMINED}, references=self.references)

    def rewriting(self, name: str) -> dict[str, Any]:
        """The same captions are rewritten either way: those in which a drop is found."""
        captions, rng = read_captions(SOURCE), random.Random(0)
        found = diagnose(self.checkpoint(name), self.features.folder, captions)
        faulty = {
            each["image_id"]: [word["word"] for word in each["words"]] for each in found if each["drop"] is not None
        }
        kept = [words[: rng.randrange(len(words))] for words in faulty.values()]
        texts = rewrite(load_checkpoint(self.checkpoint(name)).captioner, [self.features[key] for key in faulty], kept)
        located = {each["image_id"]: each["rewritten"] for each in found}
        source, at_the_drop, at_random = (
            score(each, references=self.references, metrics="cider")
            for each in (captions, located, captions | dict(zip(faulty, texts, strict=True)))
        )
        gains = {"over_source": compare(at_the_drop, source), "over_random": compare(at_the_drop, at_random)}
        return {"share_with_a_drop": round(len(faulty) / len(found), 4)} | {
            key: {"value": each["cider"].difference, "interval": each["cider"].interval} for key, each in gains.items()
        }

    def shuffle_flickr(self) -> None:
        """A folder in which each rated photograph has another's features."""
        ring = neighbours(key for key in self.features if not key.isdecimal())
        with writing(self.work / "shuffled", self.features.width, self.features.source) as store:
            store.append([(key, 0, self.features[other]) for key, other in ring.items() if key not in store])

    def agreement(self) -> dict[str, Any]:
        self.shuffle_flickr()
        metrics = {name: self.spec(name) for name in REWARDS}
        metrics |= {f"{name} shuffled": self.spec(name, "shuffled") for name in REWARDS}
        found = {}
        for label, (name, folder, statistic, options) in SETS.items():
            agreement = correlate(name, data=self.data / "human" / folder, metrics=metrics, **options)
            found[label] = {
                key: {"value": agreement[key][statistic], "interval": agreement.intervals[key][statistic]}
                for key in agreement
            }
        return found


def tables(figures: Mapping[str, Any]) -> list[Table]:
    people = [
        [name, *(shown(figures["agreement"][each][name + suffix]) for each in SETS for suffix in ("", " shuffled"))]
        for name in REWARDS
    ]
    sight = [
        [name, *(shown(row[key]) for key in ("own_caption", "swapped", "unswapped"))]
        for name, row in figures["sight"].items()
    ]
    kinds = [figures["compactness"][kind] for kind in ("similar", "distinct")]
    compact = [[name, *(shown(each[name] | {"value": each[name]["pearson"]}) for each in kinds)] for name in EXAMINED]
    rewriting = [
        [name, f"{row['share_with_a_drop']:.0%}", shown(row["over_source"]), shown(row["over_random"])]
        for name, row in figures["rewriting"].items()
    ]
    return [
        Table("Table 2", ["Reward", "Expert, tau-c", "Shuffled", "COMPOSITE, Pearson", "Shuffled"], people),
        Table("Sight", ["Reward", "Prefers own caption", "Finds the swap", "False alarm"], sight),
        Table("Table 1", ["Reward", "Similar word", "Distinct word"], compact),
        Table("Table 7", ["Reward", "Drops", "CIDEr over the source", "Over random"], rewriting),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    arguments = parser.parse_args()
    experiment = Experiment(arguments.data, arguments.work)
    keep_freed_memory()
    parts: dict[str, Callable[[], Any]] = {
        "agreement": experiment.agreement,
        "sight": lambda: {name: experiment.sight(name) for name in (*EXAMINED, "no-swaps")},
        "compactness": experiment.compactness,
        "rewriting": lambda: {name: experiment.rewriting(name) for name in ("likelihood", "mismatched")},
    }
    figures = {name: kept(arguments.work / "figures" / f"{name}.json", part) for name, part in parts.items()}
    record(figures)
    print(as_markdown(tables(figures)))


if __name__ == "__main__":
    main()
