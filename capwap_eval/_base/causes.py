"""Tell the failures of the machine, which no caption or file is to blame for, from all others.

Libraries are known by the names of their classes, so that none has to be imported.
"""

import errno
import re
from collections.abc import Iterator

# torch on a CPU, CUDA and MPS; ONNX Runtime; Python's threads; the loader of shared libraries; Rust's libraries.
_NO_MEMORY = re.compile(
    r"DefaultCPUAllocator|(CUDA|CUDA error:|MPS backend) out of memory|_STATUS_ALLOC_FAILED|std::bad_alloc"
    r"|Failed to allocate memory|can't start new thread|failed to map segment|Cannot allocate memory"
)
_NO_GPU = re.compile(r"Cannot re-initialize CUDA in forked subprocess|CUDA driver|CUDA-capable device")
# Python, urllib and requests; httpx; openai; aiohttp.
_NO_SERVER = {"ConnectionError", "TimeoutError", "gaierror", "URLError", "Timeout"}
_NO_SERVER |= {"TransportError", "APIConnectionError", "ClientConnectionError"}
_REFUSALS = {401, 403, 404, 408, 429, 502, 503, 504}  # any other status may be about one request's content


def outside_cause(error: BaseException) -> tuple[BaseException, str, str] | None:
    """The exception that lies behind `error`, what happened, and what to do; or None if the machine is not at fault."""
    for each in _chain(error):
        if is_out_of_memory(each):
            return each, "ran out of memory", "Free some, allow the process more, or use smaller batches or models."
        if isinstance(each, ImportError):
            return each, "needs a package that cannot be imported", "Install it with pip."
        if isinstance(each, RuntimeError) and _NO_GPU.search(str(each)):
            return each, "cannot use the GPU", "Check its driver, and start workers by 'spawn'; or use device='cpu'."
        if _is_unreachable(each):
            return each, "got no answer from a server", "Check that the server is running, and its address and key."
    return None


def is_out_of_memory(error: BaseException) -> bool:
    if _names(error) & {"MemoryError", "OutOfMemoryError"} or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    is_native = type(error).__module__.startswith(("onnxruntime", "safetensors"))
    return (is_native or isinstance(error, RuntimeError | OSError | ImportError)) and bool(
        _NO_MEMORY.search(str(error))
    )


def _is_unreachable(error: BaseException) -> bool:
    holders = error, getattr(error, "response", None)
    statuses = [getattr(holder, name, None) for holder in holders for name in ("status_code", "status")]
    if status := next((each for each in statuses if isinstance(each, int)), None):
        return status in _REFUSALS
    return bool(_names(error) & _NO_SERVER) or getattr(error, "errno", None) in (errno.ENETUNREACH, errno.EHOSTUNREACH)


def _names(error: BaseException) -> set[str]:
    return {kind.__name__ for kind in type(error).__mro__}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Only what was raised `from` another: an error that was merely being handled need not be the cause."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__
