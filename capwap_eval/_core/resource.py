"""What a metric needs and pip does not install: a program, a model or a data set."""

import shutil
from pathlib import Path

from capwap_eval._base.disk import cache_folder
from capwap_eval._base.errors import PluginError, SetupError, show


class Resource:
    """The base class of what `capwap-bench setup` installs, which a plugin returns from its hook `capwap_resources`.

    The first line of a subclass's docstring describes it to users.

    Example:
        >>> class Colours(Resource):
        ...     name = "colours"
        ...     def install(self, draft):
        ...         (draft / "colours.txt").write_text("red green blue")
        >>> Colours().folder.name
        'colours-1'
    """

    name: str = ""
    version: str = "1"

    @property
    def folder(self) -> Path:
        """Its place in the cache. The folder exists only once `install` has finished."""
        return cache_folder() / "resources" / f"{self.name}-{self.version}"

    def find(self) -> Path:
        """Return where it is, or raise a SetupError that says what to run. It downloads nothing."""
        if not self.folder.is_dir():
            raise SetupError(f"{self.name} {self.version} is not installed. Run `capwap-bench setup {self.name}`.")
        return self.folder

    def install(self, draft: Path) -> None:
        """Fill the empty folder `draft`, which then becomes `folder`, or raise a `SetupError`."""
        raise NotImplementedError


def check_resource(resource: object) -> None:
    if not isinstance(resource, Resource) or not resource.name.isidentifier():
        raise PluginError(f"{show(resource)} must be a Resource, named with letters, digits and underscores")


def set_up(resource: Resource) -> Path:
    """Install a resource whole or not at all, while any other process that wants it waits."""
    from filelock import FileLock

    folder = resource.folder
    draft = folder.with_name(f".{folder.name}.draft")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            try:
                return resource.find()
            except SetupError:
                shutil.rmtree(draft, ignore_errors=True)  # left by a run that was killed
            try:
                draft.mkdir()
                resource.install(draft)
                shutil.rmtree(folder, ignore_errors=True)  # a damaged copy
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        raise SetupError(
            f"Cannot write {folder}: {error.strerror or error}. Free some space, or set CAPWAP_CACHE to another folder."
        ) from error
    return resource.find()
