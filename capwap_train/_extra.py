"""The packages that only training needs."""

from importlib.util import find_spec

from capwap_eval._base.errors import SetupError

PACKAGES = ("accelerate", "pydantic", "tensorboard")


def require_extra(user: str = "Training") -> None:
    if missing := [name for name in PACKAGES if find_spec(name) is None]:
        raise SetupError(f'{user} needs {", ".join(missing)}. Run `pip install "capwap[train]"`.')
