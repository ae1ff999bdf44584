"""Public-key encryption by HPKE (RFC 9180): X25519, HKDF-SHA256 and AES-128-GCM, in base mode.

Each ciphertext has a fresh ephemeral key, so nothing ties two of them to one sender.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from cryptography.exceptions import InvalidTag, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hpke, serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from hushsketch.support.errors import SetupError

OVERHEAD = 48  # an ephemeral public key and a tag

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_128_GCM)


def encrypt_each(plaintexts: Iterable[bytes], public_key: str, context: bytes) -> bytes:
    key = X25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    return b"".join(_SUITE.encrypt(plaintext, key, context) for plaintext in plaintexts)


def decrypt(ciphertext: bytes, key: X25519PrivateKey, context: bytes) -> bytes | None:
    """None for anything that wasn't encrypted to this key, in this context."""
    try:
        return _SUITE.decrypt(ciphertext, key, context)
    except (InvalidTag, ValueError):
        return None


def public_half(key: X25519PrivateKey) -> str:
    return key.public_key().public_bytes_raw().hex()


def check_public_key(public_key: str) -> str:
    try:
        point = X25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        X25519PrivateKey.generate().exchange(point)  # refuses points of small order
    except ValueError:
        raise ValueError(
            "must be a public key: the 64 hex digits that `hushsketch shuffle keygen` prints"
        ) from None
    return point.public_bytes_raw().hex()


def create_key(path: str | os.PathLike[str]) -> str:
    """Write a new private key that only its owner can read, and return the public key."""
    key = X25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise SetupError(f"{path} exists, and a key is never replaced; name a new file") from None
    with os.fdopen(descriptor, "wb") as file:
        file.write(pem)
    return public_half(key)


def load_key(
    path: str | os.PathLike[str] | None, public_key: str | None, role: str
) -> X25519PrivateKey | None:
    """The private half of `public_key`, which is None where a round doesn't encrypt to `role`."""
    if public_key is None:
        return None
    if path is None:
        raise SetupError(f"this round is encrypted to the {role}; give its private key with --key")
    try:
        key = serialization.load_pem_private_key(Path(path).read_bytes(), None)
    except OSError as error:
        raise SetupError(f"can't read the {role}'s key {path} ({error.strerror})") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, X25519PrivateKey) or public_half(key) != public_key:
        raise SetupError(
            f"{path} isn't the private key of this round's {role}; "
            "give the file that `hushsketch shuffle keygen` wrote for it"
        )
    return key
