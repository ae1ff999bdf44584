"""Jars, fetched once into the cache and checked against pinned digests at every use."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from hushsketch.runtime.cache import cache_dir
from hushsketch.runtime.maven import artifact_path, local_repository, remote_repository
from hushsketch.support.errors import SetupError, os_errors_as
from hushsketch.support.files import replacing

PINS = Path(__file__).with_name("jars.json")

_CONNECT_SECONDS = 10
_SILENCE_SECONDS = 30


class JarsUnavailable(SetupError):
    """A jar isn't in the cache, and the repository can't supply it."""


@dataclass(frozen=True)
class _Pin:
    coordinate: str
    sha256: str
    size: int

    @property
    def path(self) -> Path:
        return cache_dir() / "jars" / Path(artifact_path(self.coordinate)).name

    def matches(self, path: Path) -> bool:
        try:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256
        except OSError:
            return False


def jars(group: str) -> list[Path]:
    """The group's jars in classpath order. Any that are missing or damaged are fetched."""
    pins = [_Pin(**entry) for entry in json.loads(PINS.read_text())[group]]
    if not all(pin.matches(pin.path) for pin in pins):
        cure = "set HUSHSKETCH_CACHE to a folder that you can write to"
        with (
            os_errors_as(JarsUnavailable, f"can't store jars in {cache_dir()}", cure),
            FileLock(cache_dir() / "jars.lock"),
        ):
            # Whoever held the lock may have fetched them meanwhile.
            _fetch_all([pin for pin in pins if not pin.matches(pin.path)], group)
    return [pin.path for pin in pins]


def _fetch_all(pins: list[_Pin], group: str) -> None:
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    with Progress(
        "{task.description}",
        BarColumn(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as progress:
        task = progress.add_task(f"Fetching the {group} jars", total=sum(p.size for p in pins))
        for pin in pins:
            _fetch(pin, lambda size: progress.advance(task, size))


def _fetch(pin: _Pin, advance: Callable[[int], None]) -> None:
    pin.path.parent.mkdir(exist_ok=True)
    with replacing(pin.path, draft=pin.path.with_suffix(".part"), durable=False) as partial:
        installed = local_repository() / artifact_path(pin.coordinate)
        if pin.matches(installed):
            shutil.copyfile(installed, partial)
            advance(pin.size)
        else:
            _download(pin, partial, advance)


def _download(pin: _Pin, target: Path, advance: Callable[[int], None]) -> None:
    import requests

    repository = remote_repository()
    try:
        with (
            requests.get(
                f"{repository.url}/{artifact_path(pin.coordinate)}",
                auth=repository.login,
                stream=True,
                timeout=(_CONNECT_SECONDS, _SILENCE_SECONDS),
            ) as response,
            target.open("wb") as file,
        ):
            response.raise_for_status()
            for block in response.iter_content(1 << 16):
                advance(file.write(block))
                if file.tell() > pin.size:
                    break
    except requests.HTTPError:
        reason = f"it answered with HTTP status {response.status_code}"
    except requests.exceptions.SSLError:
        reason = "its certificate isn't trusted; REQUESTS_CA_BUNDLE names other authorities"
    except (requests.ConnectionError, requests.Timeout):
        reason = "it can't be reached"
    except requests.RequestException as error:
        reason = f"the request failed with {type(error).__name__}"
    else:
        if pin.matches(target):
            return
        reason = "what it sent doesn't have the pinned SHA-256"
    raise JarsUnavailable(
        f"can't fetch {pin.coordinate} from {repository.url}: {reason}. Check the network, set "
        f"HUSHSKETCH_MAVEN_REPOSITORY to a mirror, or copy the jar to {pin.path}"
    )
