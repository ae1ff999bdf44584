"""Where downloaded and compiled files are kept between runs."""

import os
from pathlib import Path

import platformdirs

from hushsketch.support.errors import SetupError


def cache_dir() -> Path:
    """The user's cache folder, created if need be. Deleting it is always safe."""
    chosen = os.environ.get("HUSHSKETCH_CACHE") or platformdirs.user_cache_dir("hushsketch")
    folder = Path(chosen).expanduser().absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"can't create the cache folder {folder} ({error.strerror}); "
            "set HUSHSKETCH_CACHE to a folder that you can write to"
        ) from None
    return folder
