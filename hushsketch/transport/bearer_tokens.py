"""Tokens for SASL/OAUTHBEARER: from an OAuth server, from a file, or signed for Amazon MSK."""

import base64
import http.client
import json
import os
import re
import time
import urllib.error
import urllib.request
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol
from urllib.parse import quote_plus, urlencode, urlsplit

from hushsketch.support.errors import SetupError, TransportError
from hushsketch.transport.environment import Environment

_TIMEOUT_SECONDS = 10
_UNSTATED_LIFE_SECONDS = 300
_TOKEN = re.compile(r"[\w.~+/-]+=*", re.ASCII)  # RFC 6750
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NoTokenYet(TransportError):
    """The issuer is down, which may pass."""


@dataclass(frozen=True)
class Token:
    value: str = field(repr=False)
    expires: float  # in Unix seconds


class TokenIssuer(Protocol):
    def issue(self) -> Token: ...


def issuer_of(env: Environment, mechanism: str) -> TokenIssuer:
    if mechanism == "AWS_MSK_IAM":
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        region = env.text("AWS_REGION") or region or ""
        if not re.fullmatch("[a-z0-9-]+", region):
            raise SetupError(f"{mechanism} needs a region; set {env.variable('AWS_REGION')}")
        return _MskSigner(region)
    if path := env.file("TOKEN_FILE"):
        return _TokenFile(path)
    names = ("TOKEN_URL", "USERNAME", "PASSWORD")
    if not all(map(env.text, names)):
        raise SetupError(
            f"{mechanism} needs {env.variable('TOKEN_FILE')}, "
            f"or all of {', '.join(map(env.variable, names))}"
        )
    if not is_private_route(env.text("TOKEN_URL")):
        raise SetupError(f"{env.variable('TOKEN_URL')} must be an https:// URL, with no login")
    return _OAuthServer(env.text("TOKEN_URL"), *map(env.text, ("USERNAME", "PASSWORD", "SCOPE")))


def is_private_route(url: str) -> bool:
    """Whether a secret may be sent to it."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    local = parts.scheme == "http" and parts.hostname in _LOOPBACK
    return (parts.scheme == "https" or local) and bool(parts.hostname) and "@" not in parts.netloc


def is_token(text: str) -> bool:
    return _TOKEN.fullmatch(text) is not None


_kept: dict[TokenIssuer, tuple[Token, float]] = {}  # with the time at which to renew it


def current_token(issuer: TokenIssuer) -> Token:
    """Renewed half-way through its life, which leaves time for an issuer that is down."""
    token, due = _kept.get(issuer, (None, 0))
    if token is None or time.time() >= due or isinstance(issuer, _TokenFile):
        try:
            token = issuer.issue()
            _kept[issuer] = token, (time.time() + token.expires) / 2
        except NoTokenYet:
            if token is None or token.expires <= time.time():
                raise
    return token


@dataclass(frozen=True)
class _TokenFile:
    path: str

    def issue(self) -> Token:
        text = Path(self.path).read_text(errors="replace").strip()
        if not is_token(text):
            raise SetupError(f"{self.path} must hold a bearer token, and nothing else")
        return Token(text, _expiry(text))


@dataclass(frozen=True)
class _OAuthServer:
    """The client credentials grant of RFC 6749. The reader's distribution has no `requests`."""

    url: str = field(repr=False)
    client: str
    secret: str = field(repr=False)
    scope: str

    def issue(self) -> Token:
        place = f"the token server at {urlsplit(self.url).netloc}"
        try:
            answer = self._ask()
            token, life = answer["access_token"], answer.get("expires_in")
            if is_token(token):
                return Token(token, time.time() + int(life) if life else _expiry(token))
        except urllib.error.HTTPError as error:
            error.close()
            if error.code >= 500 or error.code == 429:
                raise NoTokenYet(f"{place} failed with status {error.code}; try again") from None
            raise SetupError(
                f"{place} refused the login with status {error.code}; check "
                "HUSHSKETCH_KAFKA_TOKEN_URL, _USERNAME, _PASSWORD and _SCOPE"
            ) from None
        except (OSError, http.client.HTTPException):
            raise NoTokenYet(
                f"can't reach {place}; check HUSHSKETCH_KAFKA_TOKEN_URL, and that the system or "
                "SSL_CERT_FILE trusts its certificate"
            ) from None
        except (ValueError, LookupError, TypeError):
            pass
        raise SetupError(f"{place} sent no access token; check HUSHSKETCH_KAFKA_TOKEN_URL")

    def _ask(self) -> Any:
        form = {"grant_type": "client_credentials"} | ({"scope": self.scope} if self.scope else {})
        login = base64.b64encode(f"{quote_plus(self.client)}:{quote_plus(self.secret)}".encode())
        request = urllib.request.Request(self.url, urlencode(form).encode())
        request.add_header("Authorization", f"Basic {login.decode()}")
        with urllib.request.build_opener(_NoRedirects).open(
            request, timeout=_TIMEOUT_SECONDS
        ) as reply:
            return json.loads(reply.read(1 << 20))


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """It would take the secret along."""


@dataclass(frozen=True)
class _MskSigner:
    region: str

    def issue(self) -> Token:
        try:
            from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
        except ImportError:
            raise SetupError(
                "AWS_MSK_IAM needs Amazon's signer; run: pip install aws-msk-iam-sasl-signer-python"
            ) from None
        try:
            token, expires_millis = MSKAuthTokenProvider.generate_auth_token(self.region)
        except Exception as error:  # of many kinds, and some quote a credential helper's output
            reason = "none were found" if type(error) is AttributeError else type(error).__name__
            raise NoTokenYet(
                f"can't get AWS credentials ({reason}); set them as for the AWS command line"
            ) from None
        return Token(token, expires_millis / 1000)


def _expiry(token: str) -> float:
    """A JWT states it. It only times renewals here, so its signature doesn't matter."""
    with suppress(ValueError, LookupError, TypeError):
        return int(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    return time.time() + _UNSTATED_LIFE_SECONDS
