"""What a method must give the loop."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from capwap_train._captioner.captioner import Captioner
from capwap_train._captioner.discriminator import Discriminator
from capwap_train._loop.logs import Meters
from capwap_train._loop.sampling import Step


class Task(nn.Module):
    """The loop trains and saves the captioner, and the discriminator where there is one."""

    def __init__(self, captioner: Captioner, discriminator: Discriminator | None = None) -> None:
        super().__init__()
        self.captioner, self.network, self.discriminator = captioner, captioner.network, discriminator
        self.meters = Meters()

    def lr_scales(self) -> list[tuple[nn.Module, float]]:
        """Each module to train, with its learning rate as a multiple of the stage's."""
        return [(self.network, 1.0)]

    def batch(self, step: Step) -> Any:
        """This process's share of the step's data. It runs in full precision, with no gradient."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Tensor:
        """This process's share of the loss: the sum of all processes' shares is what one process would get."""
        raise NotImplementedError


@dataclass(frozen=True)
class Evaluation:
    name: str
    value: float
    merit: float
    """The value, turned so that higher is better."""
    samples: list[dict[str, Any]]
