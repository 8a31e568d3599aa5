"""Every GPU path against its CPU result, on random models that need no network.

`pytest tests/gpu --gpu` (`make gpu-check`) needs a CUDA GPU, and uses the shapes of the default models. Without that
option the CPU stands in for the GPU and the models are tiny, which keeps these checks working but proves nothing
about a GPU.
"""

import importlib
import shutil
import sys
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="check a CUDA GPU, with models of the real sizes")
    parser.addoption("--real-sizes", action="store_true", help="use the real sizes even where the CPU stands in")


def pytest_configure(config):
    config.addinivalue_line("markers", "full_check: left out of the quick form, where another case runs the same code")
    if config.getoption("gpu", False):
        import torch

        if not torch.cuda.is_available():
            raise pytest.UsageError(f"Nothing was checked: torch {torch.__version__} finds no CUDA GPU.")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.parent == Path(__file__).parent:  # drawings share their captions, and so do half-trained models
            item.add_marker(pytest.mark.filterwarnings("ignore:.*(captions (are '|equal one)|have the reference ')"))
    if not has_real_sizes(config):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("full_check")])
        items[:] = [item for item in items if not item.get_closest_marker("full_check")]


def pytest_terminal_summary(terminalreporter, config):
    reports = [report for outcome in ("passed", "failed") for report in terminalreporter.getreports(outcome)]
    rows = [(each.head_line, *row) for each in reports for key, row in each.user_properties if key == "difference"]
    if not rows:
        return
    import torch

    terminalreporter.section("differences from the CPU")
    if has_real_sizes(config) or config.option.verbose > 0:
        for test, label, difference, limit in rows:
            mark = "ok" if difference <= limit else "FAILED"
            terminalreporter.line(f"{mark:6} {difference:8.1e} (limit {limit:<5})  {test}  {label}")
    if config.getoption("gpu", False):
        device = f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"
    else:
        device = "the CPU as a stand-in, so NO GPU WAS CHECKED"
    terminalreporter.line(f"{len(rows)} comparisons with torch {torch.__version__} on {device}.")


def has_real_sizes(config):
    return config.getoption("gpu", False) or config.getoption("real_sizes", False)


@pytest.fixture(scope="session")
def models(pytestconfig, tmp_path_factory):
    from gpu.random_models import Models

    folder = tmp_path_factory.mktemp("models")
    yield Models(folder, has_real_sizes(pytestconfig))
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def world(models, tmp_path_factory):
    from gpu.world import World

    folder = tmp_path_factory.mktemp("drawings")
    yield World(folder, models)
    shutil.rmtree(folder)


@pytest.fixture
def device(request, monkeypatch):
    from gpu.harness import Device

    has_gpu = request.config.getoption("gpu", False)
    if not has_gpu:
        _let_the_cpu_stand_in(monkeypatch)
    return Device("cuda" if has_gpu else "cpu", lambda *entry: request.node.user_properties.append(entry))


def _let_the_cpu_stand_in(monkeypatch):
    """torch takes "cpu:0" for the CPU. The library takes it for another device, and so runs its code for a GPU."""
    import torch

    from capwap_eval._models.hardware import choose_device
    from capwap_train._loop.distributed import Distributed

    # Imported now, so that none of them keeps the stand-in after the test.
    for name in ("eval._models.reader.engines", "train._images", "train._learned.reward"):
        importlib.import_module(f"capwap_{name}")
    for name, module in list(sys.modules.items()):
        if name.startswith("capwap_") and vars(module).get("choose_device") is choose_device:
            monkeypatch.setattr(module, "choose_device", lambda wanted: "cpu" if wanted == "cpu" else "cpu:0")

    start = Distributed.__init__

    def start_on_the_cpu(self, device, precision):
        """Accelerate has no fp16 on a CPU, but torch has both its autocast and its gradient scaler."""
        start(self, "cpu", "bf16" if precision == "fp16" else precision)
        self.device_name = "cpu" if device == "cpu" else "cuda"
        if precision == "fp16":
            self.accelerator.state._mixed_precision = "fp16"
            self.accelerator.scaler = torch.amp.GradScaler("cpu")

    monkeypatch.setattr(Distributed, "__init__", start_on_the_cpu)
