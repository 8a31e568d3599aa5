"""Ray Data's actors as an engine. A worker reads its shard and writes its own files, so only summaries travel."""

import logging
import os
import pickle
import secrets
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import cloudpickle

from capwap_eval._base.errors import CLEAR_ERRORS, CapwapWarning, SetupError, describe, warn
from capwap_eval._base.extras import require
from capwap_eval._base.progress import stay_quiet
from capwap_eval._core.plugin_files import load_plugin_files
from capwap_eval._streaming.engines import Advance, Engine, EngineChoice, Job, Result, each_warning_once
from capwap_eval._streaming.shards import Shard

ATTEMPTS = 5  # at a shard whose worker dies. Ray itself would try for ever

# Ray reads the first when it is imported. It is its only switch for keeping every port on loopback.
_LOCAL = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0", "RAY_AUTH_MODE": "token"}


@contextmanager
def ray_engine(choice: EngineChoice, device: str | None, scratch: Path) -> Iterator[Engine]:
    require("ray", "--engine ray")
    address = choice.address or os.environ.get("RAY_ADDRESS") or "local"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    try:
        ray = start_local_cluster() if address == "local" else _connected(address)
    except (ConnectionError, ValueError, RuntimeError, AttributeError) as error:
        raise SetupError(f"Ray cannot start at {address!r} ({describe(error)}). Check --address.") from error
    try:
        from ray.data import DataContext

        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        DataContext.get_current().enable_progress_bars = False
        resources = ray.cluster_resources()
        gpus = 0 if device == "cpu" else int(resources.get("GPU", 0))
        cores = max(int(resources.get("CPU", 0)), 1)
        workers = choice.workers or gpus or cores
        workers = min(workers, cores) if address == "local" else workers  # another cluster may grow to meet them
        share = 1 / -(-workers // gpus) if gpus else 0  # several workers may share a GPU
        yield _RayEngine(workers, share, [each.resolve() for each in choice.plugins], scratch)
    finally:
        ray.shutdown()


def start_local_cluster() -> Any:
    # Without a token of this run's own, Ray would write one to the home folder.
    os.environ.update(_LOCAL, RAY_AUTH_TOKEN=secrets.token_hex(32))
    from ray._private.node import Node

    # With the dashboard and usage statistics off, its process would still start, and ask cloud metadata servers where
    # it is. Ray has no setting against that.
    with mock.patch.object(Node, "start_api_server"):
        return _connected("local", include_dashboard=False)


def _connected(address: str, **options: Any) -> Any:
    import ray

    ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    return ray


class _RayEngine:
    def __init__(self, workers: int, gpus: float, plugins: Sequence[Path], scratch: Path) -> None:
        self._workers, self._gpus, self._plugins, self._scratch = workers, gpus, plugins, scratch

    def __call__(self, job: Job[Result], shards: Sequence[Shard], advance: Advance) -> Iterator[tuple[int, Result]]:
        import ray
        from ray.data import ActorPoolStrategy

        items = [{"position": position, "shard": pickle.dumps(each).hex()} for position, each in enumerate(shards)]
        results = ray.data.from_items(items, override_num_blocks=len(items)).map(
            _Worker,
            fn_constructor_args=(
                cloudpickle.dumps(job),
                self._plugins,
                Path.cwd(),
                tempfile.mkdtemp(dir=self._scratch),
            ),
            compute=ActorPoolStrategy(size=min(self._workers, len(items)), max_tasks_in_flight_per_actor=1),
            num_cpus=1,
            num_gpus=self._gpus,
        )
        try:
            for batch in results.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                for row in batch.to_pylist():
                    result, failure, said = pickle.loads(bytes.fromhex(row["outcome"]))  # from our own worker
                    for message in said:
                        warn(message)
                    if failure:
                        raise failure
                    advance(shards[row["position"]].rows)
                    yield row["position"], result
        except ray.exceptions.RayError as error:
            raise SetupError(
                f"A Ray worker failed ({str(error).strip().splitlines()[-1]}). If it ran out of memory, lower "
                "--workers. Every machine needs CapWAP, and the same paths."
            ) from error


class _Worker:
    """It lives for a whole pass, and so do the models that its job loads."""

    def __init__(self, job: bytes, plugins: Sequence[Path], folder: Path, attempts: str) -> None:
        stay_quiet()
        os.chdir(folder if folder.is_dir() else ".")  # a metric's options may hold relative paths
        load_plugin_files(plugins)
        self._job, self._attempts = pickle.loads(job), Path(attempts)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        result, failure, said = None, None, []
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("always", CapwapWarning)
            warnings.showwarning = lambda message, *_, **__: said.append(str(message))
            try:
                shard = pickle.loads(bytes.fromhex(row["shard"]))
                self._count_attempt(self._attempts / str(row["position"]), shard)
                with each_warning_once():
                    result = self._job(shard, lambda _: None)
            except CLEAR_ERRORS as error:
                failure = next(kind(str(error)) for kind in CLEAR_ERRORS if isinstance(error, kind))
        return {"position": row["position"], "outcome": pickle.dumps((result, failure, said)).hex()}

    def _count_attempt(self, tally: Path, shard: Shard) -> None:
        if not (tally.parent.is_dir() and shard.path.exists()):
            raise SetupError(f"A Ray worker cannot see {shard.path} or {tally.parent}. Put both on a shared disk.")
        with tally.open("ab") as file:
            if file.tell() >= ATTEMPTS:
                raise SetupError(f"{ATTEMPTS} workers have died on {shard.path}. If memory ran out, lower --workers.")
            file.write(b".")
