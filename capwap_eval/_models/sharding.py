"""Load whole models inside a trainer that shards its own, with FSDP or DeepSpeed ZeRO-3.

transformers reads the trainer's settings from global state and applies them to every model. Under FSDP's
`cpu_ram_efficient_loading`, all local ranks but the first get blank weights or buffers, to be filled by a broadcast
that our models never get. Under ZeRO-3 the weights are partitioned, and only the trainer's engine gathers them.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from capwap_eval._models.forks import loading

_SWITCHES = ("is_fsdp_enabled", "is_deepspeed_zero3_enabled")

_thread = threading.local()


@contextmanager
def unsharded() -> Iterator[None]:
    """Hide the trainer from transformers, in this thread only. Unsetting its variables would hide it from all."""
    import transformers.modeling_utils  # noqa: F401 (with the modules that it asks)

    with loading, ExitStack() as undo:
        for name, module in sys.modules.copy().items():
            for switch in _SWITCHES if name.startswith("transformers.") and module else ():
                if original := vars(module).get(switch):
                    setattr(module, switch, _off_while_loading(original))
                    undo.callback(setattr, module, switch, original)
        _thread.is_loading = True
        undo.callback(setattr, _thread, "is_loading", False)
        yield


def _off_while_loading(switch: Callable[[], bool]) -> Callable[[], bool]:
    return lambda: not getattr(_thread, "is_loading", False) and switch()


def is_partitioned(network: Any) -> bool:
    """`deepspeed.zero.Init` changes how every module is built, so nothing can be hidden from it."""
    return any(hasattr(each, "ds_id") for each in network.parameters())
