import pytest

from hushsketch.runtime.java import java_tool
from hushsketch.support.errors import SetupError


def fake_jdk(home, **banners):
    (home / "bin").mkdir(parents=True)
    for name, banner in banners.items():
        (home / "bin" / name).write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
        (home / "bin" / name).chmod(0o755)
    return home


def test_java_home_goes_before_path(tmp_path, monkeypatch):
    listed = fake_jdk(tmp_path / "a", java='openjdk version "17.0.2"', javac="javac 17.0.2")
    home = fake_jdk(tmp_path / "b c", java='Picked up options\njava version "21"')
    monkeypatch.setenv("PATH", str(listed / "bin"))
    monkeypatch.setenv("JAVA_HOME", "")
    assert java_tool("javac") == listed / "bin" / "javac"
    monkeypatch.setenv("JAVA_HOME", str(home))
    assert java_tool("java") == home / "bin" / "java"
    with pytest.raises(SetupError, match=r"no `javac` in JAVA_HOME .* install a JDK"):
        java_tool("javac")


def test_no_java(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(SetupError, match="no `java` on PATH; install a JDK, version 17"):
        java_tool("java")


@pytest.mark.parametrize(
    ("banner", "release", "message"),
    [
        ('java version "1.8.0_392"', "", "is Java 8"),
        ("never asked", 'IMPLEMENTOR="x"\nJAVA_VERSION="11.0.2"', "is Java 11"),
        ("Unable to locate a Java Runtime.", "", "doesn't report a version"),
    ],
)
def test_an_old_or_broken_java(tmp_path, monkeypatch, banner, release, message):
    monkeypatch.setenv("JAVA_HOME", str(fake_jdk(tmp_path, java=banner)))
    (tmp_path / "release").write_text(release)
    with pytest.raises(SetupError, match=message):
        java_tool("java")
