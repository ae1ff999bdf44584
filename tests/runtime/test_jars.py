"""Against a repository that the test serves on loopback."""

import base64
import hashlib
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hushsketch.runtime import jars as module
from hushsketch.runtime.cache import cache_dir
from hushsketch.runtime.jars import PINS, JarsUnavailable, jars
from hushsketch.runtime.maven import remote_repository
from hushsketch.support.errors import SetupError
from tests.transport.support import unused_socket

JAR = b"the pinned jar"
PATH = "org/example/demo/1.0/demo-1.0.jar"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        self.send_response(200 if self.server.content else 404)
        self.end_headers()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    sha256 = hashlib.sha256(JAR).hexdigest()
    pin = {"coordinate": "org.example:demo:1.0", "sha256": sha256, "size": len(JAR)}
    (tmp_path / "pins.json").write_text(json.dumps({"client": [pin]}))
    (tmp_path / ".m2").mkdir()
    monkeypatch.setattr(module, "PINS", tmp_path / "pins.json")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.content = [], JAR
        server.host = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HUSHSKETCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HUSHSKETCH_MAVEN_REPOSITORY", f"http://{server.host}/maven/")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_concurrent_users_fetch_a_jar_once(repository):
    with ThreadPoolExecutor(4) as pool:
        assert {path.read_bytes() for (path,) in pool.map(jars, ["client"] * 4)} == {JAR}
    assert repository.requests == [(f"/maven/{PATH}", None)]


def test_a_missing_or_mismatched_jar_is_fetched_again():
    (path,) = jars("client")
    path.write_bytes(JAR.upper())
    assert jars("client")[0].read_bytes() == JAR
    path.unlink()
    assert jars("client")[0].read_bytes() == JAR


@pytest.mark.parametrize(("content", "message"), [(b"another jar", "SHA-256"), (b"", "status 404")])
def test_a_wrong_answer_is_not_kept(repository, content, message):
    repository.content = content
    with pytest.raises(JarsUnavailable, match=message):
        jars("client")
    assert list((cache_dir() / "jars").iterdir()) == []


@pytest.mark.parametrize("listening", [False, True], ids=["closed", "silent"])
def test_no_network_is_a_short_error_without_the_password(monkeypatch, listening):
    monkeypatch.setattr(module, "_SILENCE_SECONDS", 0.1)
    with unused_socket() as held, pytest.raises(JarsUnavailable, match="can't be reached") as error:
        if listening:
            held.listen()
        url = f"http://me:hunter2@127.0.0.1:{held.getsockname()[1]}"
        monkeypatch.setenv("HUSHSKETCH_MAVEN_REPOSITORY", url)
        jars("client")
    assert "hunter2" not in str(error.value)


def test_mavens_own_copy_is_used_only_if_it_matches(repository, tmp_path):
    installed = tmp_path / ".m2" / "repository" / PATH
    installed.parent.mkdir(parents=True)
    for content, requests in ((JAR, 0), (b"another jar", 1)):
        installed.write_bytes(content)
        (path,) = jars("client")
        assert (path.read_bytes(), len(repository.requests)) == (JAR, requests)
        path.unlink()


def test_a_mirror_in_settings_is_used_with_its_login(repository, tmp_path, monkeypatch):
    root = f"http://{repository.host}"
    (tmp_path / ".m2" / "settings.xml").write_text(
        f"""<settings xmlns="urn:settings"><mirrors>
          <mirror><id>a</id><mirrorOf>*,!central</mirrorOf><url>{root}/others</url></mirror>
          <mirror><id>b</id><mirrorOf>*</mirrorOf><url>{root}/everything</url></mirror>
          <mirror><id>c</id><mirrorOf>central</mirrorOf><url>{root}/central</url></mirror>
        </mirrors><servers>
          <server><id>c</id><username>me</username><password>${{env.TOKEN}}</password></server>
        </servers></settings>"""
    )
    assert remote_repository().url == f"{root}/maven"
    monkeypatch.delenv("HUSHSKETCH_MAVEN_REPOSITORY")
    monkeypatch.setenv("TOKEN", "secret")
    jars("client")
    login = "Basic " + base64.b64encode(b"me:secret").decode()
    assert repository.requests == [(f"/central/{PATH}", login)]


def test_the_default_repository_and_broken_settings(tmp_path, monkeypatch):
    monkeypatch.delenv("HUSHSKETCH_MAVEN_REPOSITORY")
    assert re.fullmatch(r"https://[\w.]+/maven2", remote_repository().url)
    (tmp_path / ".m2" / "settings.xml").write_text("<settings>")
    with pytest.raises(SetupError, match="isn't valid XML"):
        remote_repository()


@pytest.mark.parametrize("blocked", ["cache", "cache/jars"])
def test_an_unusable_cache_names_its_setting(tmp_path, blocked):
    (tmp_path / blocked).parent.mkdir(exist_ok=True)
    (tmp_path / blocked).touch()
    with pytest.raises(SetupError, match="set HUSHSKETCH_CACHE"):
        jars("client")


def test_the_client_group_leaves_logging_to_flink():
    artifacts = [pin["coordinate"].split(":")[1] for pin in json.loads(PINS.read_text())["client"]]
    assert sorted(artifacts) == ["kafka-clients", "lz4-java", "snappy-java", "zstd-jni"]
