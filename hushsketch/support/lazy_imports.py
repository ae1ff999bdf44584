"""Public names that load on first use, so that importing a package costs nothing."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

from hushsketch.support.errors import naming_the_install


def lazy_names(package: str, homes: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `homes` lists the names in each module, below `hushsketch`.

    As in an import, `"Name as Other"` gives one a public name of its own.
    """
    places = {
        name.split()[-1]: (module, name.split()[0])
        for module, names in homes.items()
        for name in names
    }

    def load(name: str) -> Any:
        if name not in places:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module, own = places[name]
        with naming_the_install():
            return getattr(import_module(f"hushsketch.{module}"), own)

    return load
