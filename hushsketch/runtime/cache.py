"""Where downloaded and compiled files are kept between runs."""

import os
from pathlib import Path

import platformdirs

from hushsketch.support.errors import SetupError, os_errors_as


def cache_dir() -> Path:
    """The user's cache folder, created if need be. Deleting it is always safe."""
    chosen = os.environ.get("HUSHSKETCH_CACHE") or platformdirs.user_cache_dir("hushsketch")
    folder = Path(chosen).expanduser().absolute()
    cure = "set HUSHSKETCH_CACHE to a folder that you can write to"
    with os_errors_as(SetupError, f"can't create the cache folder {folder}", cure):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
