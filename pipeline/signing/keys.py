"""Ed25519 keys in PEM files."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.text import to_text
from contextsafe.tasks.engine.documents import read_bytes
from contextsafe.tasks.engine.files import make_folder, sync_folder, unwritable


def key_id(key: Ed25519PublicKey) -> str:
    """The id that TUF and in-toto tools give this key, so that they find its signature."""
    return digest({"keytype": "ed25519", "scheme": "ed25519", "keyval": {"public": key.public_bytes_raw().hex()}})


def key_files(name: Path) -> tuple[Path, Path]:
    stem = str(name).removesuffix(".key")
    return Path(f"{stem}.key"), Path(f"{stem}.pub")


def generate(name: Path, passphrase: bytes | None) -> Ed25519PublicKey:
    """Write NAME.key and NAME.pub, or neither. No file is ever replaced."""
    key = Ed25519PrivateKey.generate()
    encryption = pem.BestAvailableEncryption(passphrase) if passphrase else pem.NoEncryption()
    contents = (
        key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, encryption),
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo),
    )
    make_folder(name.parent)
    made: list[Path] = []
    for path, content, mode in zip(key_files(name), contents, (0o600, 0o644), strict=True):
        try:
            with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
                made.append(path)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            for written in made:
                written.unlink()
            if isinstance(error, FileExistsError):
                raise Refusal("output_exists", str(path), "a key is never replaced", "Choose another name.") from None
            raise unwritable(path, error) from None
    sync_folder(name.parent)
    return key.public_key()


def read_private_key(path: Path, passphrase: Callable[[], bytes]) -> Ed25519PrivateKey:
    """The passphrase is asked for only if the key has one."""
    content = to_text(read_bytes(path)).encode()
    password = passphrase() if b"ENCRYPTED" in content.partition(b"KEY-----")[0] else None
    try:
        key = pem.load_pem_private_key(content, password)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
        if password is not None:
            raise Refusal(
                "wrong_passphrase", str(path), "the passphrase does not open this key", "Try again."
            ) from None
    if not isinstance(key, Ed25519PrivateKey):
        mend = "Give the .key file that `contextsafe key generate` wrote."
        raise Refusal("invalid_key", str(path), "this is not an Ed25519 private key in PEM", mend)
    return key


def public_key_in(text: str) -> Ed25519PublicKey:
    try:
        key = pem.load_pem_public_key("\n".join(line.strip() for line in text.splitlines()).encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        mend = "Give the .pub file that `contextsafe key generate` wrote. The .key file stays with its owner."
        raise Refusal("invalid_key", "", "this is not an Ed25519 public key in PEM", mend)
    return key
