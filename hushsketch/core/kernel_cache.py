"""Where compiled kernels are kept. Unlike numba's own cache, this one reads read-only folders."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import platformdirs
from numba.core import caching
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

_PACKAGE = Path(__file__).parents[1]


def use_for_our_kernels() -> None:
    """From now on, `cache=True` in this package means this cache. numba has no setting for it."""
    numbas = Dispatcher.enable_caching

    def enable_caching(kernel: Any) -> None:
        if _PACKAGE in Path(kernel.py_func.__code__.co_filename).parents and _PACKAGE.is_dir():
            kernel._cache = _KernelCache(kernel.py_func)
        else:
            numbas(kernel)

    Dispatcher.enable_caching = enable_caching  # type: ignore[method-assign,assignment]


def _folders(source: Path) -> list[Path]:
    name = f"{source.parent.name}_{hashlib.sha256(bytes(source.parent)).hexdigest()[:16]}"
    chosen = [Path(folder, name)] if (folder := os.environ.get("NUMBA_CACHE_DIR")) else []
    return [*chosen, source.parent / "__pycache__", platformdirs.user_cache_path("numba") / name]


class _KernelCache(caching.NullCache):
    """Loads from the first folder that has the kernel, and saves to the first that will take it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source = Path(function.__code__.co_filename).absolute()
        self._stamp = _stamp(self._source)  # now, in case the file is replaced before a first call

    @cached_property
    def _places(self) -> list["_FolderCache"]:
        line = self._function.__code__.co_firstlineno
        locators = (_Locator(self._source, line, self._stamp, f) for f in _folders(self._source))
        return [_FolderCache(self._function, locator) for locator in locators]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for place in self._places:
            with suppress(OSError):
                if (found := place.load_overload(sig, target_context)) is not None:
                    return found
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for place in self._places:
            with suppress(OSError):
                return place.save_overload(sig, cres)


@cache
def _stamp(source: Path) -> tuple[int, bytes]:
    """The time notices an upgrade that changed only a helper. Images keep only its seconds."""
    return int(source.stat().st_mtime), hashlib.sha256(source.read_bytes()).digest()


class _Locator:
    def __init__(self, source: Path, line: int, stamp: object, folder: Path) -> None:
        self._py_file, self._line, self._stamp, self._folder = str(source), line, stamp, folder

    def from_function(self, *_: object) -> "_Locator":
        return self

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def get_source_stamp(self) -> object:
        return self._stamp

    def get_disambiguator(self) -> str:
        return str(self._line)


class _FolderCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any], locator: _Locator) -> None:
        class Located(caching.CompileResultCacheImpl):
            _locator_classes: list[Any] = [locator]

        self._impl_class = Located
        super().__init__(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own would first spend most of a second on what only compiling needs."""
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)
