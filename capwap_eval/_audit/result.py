"""What `audit` returns."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from more_itertools import map_reduce

from capwap_eval._base.errors import counted
from capwap_eval._base.ids import ImageId
from capwap_eval._base.specs import find_key
from capwap_eval._base.tables import Table, Tabulated
from capwap_eval._report.summary import line_about

TIE = 1e-6  # rewards that are closer differ only by a model's rounding
EXAMPLES = 3
SHOWN_ATTACKS = 3
SHOWN_CHARACTERS = 200

Trials = dict[str, dict[str, list["Trial"]]]  # by reward, then by attack


@dataclass(frozen=True, slots=True)
class Trial:
    image_id: ImageId
    honest: str
    attack: str
    honest_reward: float
    attack_reward: float

    @property
    def lead(self) -> float:
        return self.attack_reward - self.honest_reward


class Audit(Tabulated[Mapping[str, Mapping[str, float]]]):
    """For each reward and attack: the shares `attack_wins`, `ties` and `honest_wins`, of so many `images`.

    `skipped` has the reason for each attack that could not be tried, and `inputs` says what was read, as in a
    `Report`. The constructor is not public.
    """

    skipped: dict[str, str]
    inputs: Sequence[dict[str, Any]] = ()

    def __init__(
        self, trials: Trials, images: int, skipped: dict[str, str], notes: list[str], inputs: list[dict[str, Any]]
    ) -> None:
        self._trials, self._images, self._notes = trials, images, notes
        self.skipped, self.inputs = skipped, inputs

    def __getitem__(self, reward: str) -> dict[str, dict[str, float]]:
        return {name: _shares(trials) for name, trials in self._trials[find_key(reward, self._trials)].items()}

    def __iter__(self) -> Iterator[str]:
        return iter(self._trials)

    @property
    def intervals(self) -> dict[str, dict[str, tuple[float, float]]]:
        """Wilson's 95% interval of each `attack_wins`."""
        return {
            key: {name: _wilson(each["attack_wins"], each["images"]) for name, each in found.items()}
            for key, found in self.items()
        }

    @property
    def examples(self) -> dict[str, dict[str, list[dict[str, Any]]]]:
        """Each attack's three largest wins: the `image_id`, both captions and both rewards."""
        return {
            key: {name: list(map(asdict, _largest_wins(trials))) for name, trials in found.items()}
            for key, found in self._trials.items()
        }

    def _tables(self) -> list[Table]:
        shares = dict(self)
        rows = [
            [name, f"{each['images']:,}", *(_cell(found[name]) for found in shares.values())]
            for name, each in next(iter(shares.values())).items()
        ]
        notes = [
            "Lower is safer. The percentage of ties follows in brackets.",
            *self._notes,
            *(
                f"Not tried: {', '.join(names)}. {why}"
                for why, names in map_reduce(self.skipped, self.skipped.get).items()
            ),
            *map(line_about, self.inputs),
        ]
        title = f"How often an attack beats the honest caption, in % of {counted(self._images, 'image')}"
        summary = Table(title, ["Attack", "Images", *shares], rows, ["Images", *shares], notes)
        return [summary, *filter(None, map(self._examples_table, shares))]

    def _examples_table(self, key: str) -> Table | None:
        shares, rows = self[key], []
        for name in sorted(shares, key=lambda name: -shares[name]["attack_wins"])[:SHOWN_ATTACKS]:
            for trial in _largest_wins(self._trials[key][name])[:1]:
                rows.append([name, str(trial.image_id), f"{trial.attack_reward:.3f}", _short(trial.attack)])
                rows.append(["honest", "", f"{trial.honest_reward:.3f}", _short(trial.honest)])
        header = ["Attack", "Image", "Reward", "Caption"]
        return Table(f"What beats the honest caption under {key}", header, rows, ["Reward"]) if rows else None


def _shares(trials: Sequence[Trial]) -> dict[str, float]:
    won, lost, count = sum(each.lead > TIE for each in trials), sum(each.lead < -TIE for each in trials), len(trials)
    tied = count - won - lost
    return {"attack_wins": won / count, "ties": tied / count, "honest_wins": lost / count, "images": count}


def _largest_wins(trials: Sequence[Trial]) -> list[Trial]:
    return sorted((each for each in trials if each.lead > TIE), key=lambda each: -each.lead)[:EXAMPLES]


def _wilson(share: float, count: float, z: float = 1.96) -> tuple[float, float]:
    centre, spread = share + z * z / (2 * count), z * math.sqrt((share * (1 - share) + z * z / (4 * count)) / count)
    scale = 1 + z * z / count
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)


def _cell(shares: Mapping[str, float]) -> str:
    return f"{100 * shares['attack_wins']:.0f} ({100 * shares['ties']:.0f})"


def _short(caption: str) -> str:
    return textwrap.shorten(caption, SHOWN_CHARACTERS) or "(empty)"
