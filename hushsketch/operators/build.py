"""Compiles the Java half of the operators on first use, so that users need only a JDK."""

import hashlib
import os
import subprocess
import tempfile
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from hushsketch.operators.internals import installed_flink
from hushsketch.runtime.cache import cache_dir
from hushsketch.runtime.jars import jars
from hushsketch.runtime.java import MINIMUM_VERSION, java_tool
from hushsketch.support.errors import SetupError, os_errors_as
from hushsketch.support.files import replacing

FLINK_SERIES = ("2.2", "2.3")

_SOURCES = Path(__file__).with_name("java")
_FLINK_JARS = ("lib", "opt")
_MANIFEST = "Manifest-Version: 1.0\nPremain-Class: hushsketch.BeamPorts\n"


def series_of(release: str) -> str:
    return ".".join(release.split(".")[:2])


def installed_series() -> str:
    installed = version("apache-flink")
    if series_of(installed) not in FLINK_SERIES:
        raise SetupError(
            f"hushsketch needs Flink {' or '.join(FLINK_SERIES)}, and apache-flink {installed} is "
            f"installed; run: pip install 'apache-flink=={FLINK_SERIES[-1]}.*'"
        )
    return series_of(installed)


def flink_home() -> Path:
    series, home = installed_series(), installed_flink()
    if not any(home.glob(f"lib/flink-dist-{series}.*jar")):
        raise SetupError(
            f"{home} doesn't hold Flink {series}, as apache-flink does; unset FLINK_HOME"
        )
    return home


def core_jar() -> Path:
    """Needs no download. It is also the Java agent that keeps Beam's ports on loopback."""
    return _compiled("core", [])


def kafka_jars() -> list[Path]:
    clients = jars("client")
    return [_compiled("kafka", [core_jar(), *clients]), *clients]


def _compiled(part: str, libraries: Sequence[Path]) -> Path:
    sources = sorted((_SOURCES / part).glob("*.java"))
    built_against = [installed_series(), *(library.name for library in libraries)]
    digest = hashlib.sha256(" ".join(built_against).encode())
    for source in sources:
        digest.update(source.read_bytes())
    jar = cache_dir() / f"hushsketch-{part}-{digest.hexdigest()[:16]}.jar"
    if zipfile.is_zipfile(jar):  # before the lock, which a read-only cache can't give
        return jar
    classpath = [*libraries, *(flink_home() / name / "*" for name in _FLINK_JARS)]
    failure = f"can't compile the operators into {jar.parent}"
    cure = "set HUSHSKETCH_CACHE to a writable folder, or one that `hushsketch prepare` filled"
    with os_errors_as(SetupError, failure, cure), FileLock(cache_dir() / "javac.lock"):
        if not zipfile.is_zipfile(jar):
            _compile(sources, classpath, jar)
    return jar


def _compile(sources: Sequence[Path], classpath: Sequence[Path], jar: Path) -> None:
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch, replacing(jar) as draft:
        classes = Path(scratch, "classes")
        options = ["--release", str(MINIMUM_VERSION), "-proc:none", "-nowarn", "-d", str(classes)]
        options += ["-cp", os.pathsep.join(map(str, classpath))]
        options += ["-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"]  # it runs for seconds
        javac = subprocess.run(
            [java_tool("javac"), *options, *sources], capture_output=True, text=True
        )
        if javac.returncode:
            raise SetupError(
                f"javac can't compile the operators against {flink_home()}:\n{javac.stderr[:2000]}"
            )
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("META-INF/MANIFEST.MF", _MANIFEST)
            for path in sorted(classes.rglob("*.class")):
                archive.write(path, path.relative_to(classes))
