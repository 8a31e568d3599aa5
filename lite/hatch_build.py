"""Build capwap-lite from capwap's source and metadata, so that the two cannot drift apart."""

import runpy
import tomllib
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement

HERE = Path(__file__).resolve().parent
IN_SDIST = "capwap"  # the folder of an sdist that holds its copy of the source
SOURCE = HERE / IN_SDIST if (HERE / "PKG-INFO").is_file() else HERE.parent
CAPWAP = tomllib.loads((SOURCE / "pyproject.toml").read_text(encoding="utf-8"))


class SharedMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        project, left_out = CAPWAP["project"], self.config["leave-out"]
        metadata |= {key: project[key] for key in ("requires-python", "scripts", "entry-points")}
        metadata["version"] = runpy.run_path(SOURCE / CAPWAP["tool"]["hatch"]["version"]["path"])["__version__"]
        metadata["dependencies"] = [each for each in project["dependencies"] if Requirement(each).name not in left_out]
        readme = (SOURCE / project["readme"]).read_text(encoding="utf-8")
        metadata["readme"] = {"content-type": "text/markdown", "text": readme}


class SharedSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        packages = CAPWAP["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
        if self.target_name == "sdist":
            names = [*packages, "pyproject.toml", CAPWAP["project"]["readme"]]
            build_data["force_include"] |= {str(SOURCE / name): f"{IN_SDIST}/{name}" for name in names}
        elif version != "editable":
            build_data["force_include"] |= {str(SOURCE / name): Path(name).name for name in packages}
