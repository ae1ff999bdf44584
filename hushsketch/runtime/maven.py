"""Which Maven repository to ask, and where an artifact lies in it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

from hushsketch.support.errors import SetupError


@dataclass(frozen=True)
class Repository:
    url: str  # never holds credentials, so that messages may show it
    login: tuple[str, str] | None = field(default=None, repr=False)


def artifact_path(coordinate: str) -> str:
    """The place of `group:artifact:version` under a repository's root."""
    group, artifact, version = coordinate.split(":")
    return f"{group.replace('.', '/')}/{artifact}/{version}/{artifact}-{version}.jar"


def local_repository() -> Path:
    return Path.home() / ".m2" / "repository"


def remote_repository() -> Repository:
    """HUSHSKETCH_MAVEN_REPOSITORY, else the user's mirror of Maven Central, else Central."""
    if chosen := os.environ.get("HUSHSKETCH_MAVEN_REPOSITORY"):
        return _repository(chosen)
    if mirror := _mirror(Path.home() / ".m2" / "settings.xml"):
        return mirror
    # Beam comes with PyFlink, and fetches its own jars from Central.
    from apache_beam.utils.subprocess_server import JavaJarServer

    return _repository(JavaJarServer.MAVEN_CENTRAL_REPOSITORY)


def _repository(url: str, login: tuple[str, str] | None = None) -> Repository:
    parts = urlsplit(url)
    if parts.username is not None:
        login = (unquote(parts.username), unquote(parts.password or ""))
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    return Repository(bare.geturl().rstrip("/"), login)


def _mirror(path: Path) -> Repository | None:
    if not path.is_file():
        return None
    try:
        settings = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise SetupError(
            f"{path} isn't valid XML ({error}); mend it, or set HUSHSKETCH_MAVEN_REPOSITORY"
        ) from None
    mirrors = [m for m in settings.iterfind("{*}mirrors/{*}mirror") if _covers_central(m)]
    if not mirrors:
        return None
    # As in Maven, a mirror of exactly this repository goes before one that matches a pattern.
    mirror = min(mirrors, key=lambda m: _setting(m, "mirrorOf") != "central")
    logins = {
        _setting(server, "id"): (_setting(server, "username"), _setting(server, "password"))
        for server in settings.iterfind("{*}servers/{*}server")
        if _setting(server, "username")
    }
    return _repository(_setting(mirror, "url"), logins.get(_setting(mirror, "id")))


def _covers_central(mirror: ElementTree.Element) -> bool:
    patterns = {pattern.strip() for pattern in _setting(mirror, "mirrorOf").split(",")}
    return "!central" not in patterns and bool(patterns & {"central", "*", "external:*"})


def _setting(element: ElementTree.Element, name: str) -> str:
    text = element.findtext("{*}" + name, "").strip()
    return re.sub(r"\$\{env\.(\w+)\}", lambda match: os.environ.get(match[1], ""), text)
