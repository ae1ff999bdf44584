"""Finds a JDK that is new enough."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Literal

from hushsketch.support.errors import SetupError

MINIMUM_VERSION = 17

_CURE = f"install a JDK, version {MINIMUM_VERSION} or later, and put it on PATH or in JAVA_HOME"


def java_tool(name: Literal["java", "javac"]) -> Path:
    """The tool in JAVA_HOME if that is set, as Flink would choose, and otherwise on PATH."""
    home = os.environ.get("JAVA_HOME")
    found = shutil.which(name, path=Path(home, "bin") if home else None)
    if found is None:
        place = f"in JAVA_HOME ({home})" if home else "on PATH"
        raise SetupError(f"there is no `{name}` {place}; {_CURE}")
    tool = Path(found).absolute()
    version = _major_version(tool)
    if version < MINIMUM_VERSION:
        raise SetupError(f"{tool} is Java {version}; {_CURE}")
    return tool


@functools.cache
def _major_version(tool: Path) -> int:
    # A JDK's own record of its version saves starting a JVM.
    release = tool.resolve().parent.parent / "release"
    text = release.read_text(errors="replace") if release.is_file() else ""
    match = re.search(r'^JAVA_VERSION="(?:1\.)?(\d+)', text, re.MULTILINE) or re.search(
        r'(?:version "|^javac )(?:1\.)?(\d+)', _version_banner(tool), re.MULTILINE
    )
    if match is None:
        raise SetupError(f"`{tool} -version` doesn't report a version; {_CURE}")
    return int(match[1])


def _version_banner(tool: Path) -> str:
    try:
        result = subprocess.run(
            [tool, "-version"], capture_output=True, text=True, errors="replace", timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return result.stdout + result.stderr
