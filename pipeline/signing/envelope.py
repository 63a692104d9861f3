"""DSSE: one payload, and any number of signatures over it."""

import base64
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from contextsafe.contracts.canonical import canonical_json, sha256
from contextsafe.contracts.signatures import PAYLOAD_TYPE, ROLE_TYPE, DsseEnvelope, Signature
from contextsafe.pipeline.signing.keys import key_id
from contextsafe.tasks.engine.folder import SIGNATURES


def envelope_path(receipt: Path) -> Path:
    return receipt.with_suffix(SIGNATURES)


def enclose(payload: bytes) -> DsseEnvelope:
    """An envelope with no signature yet."""
    return DsseEnvelope.model_validate({"payloadType": PAYLOAD_TYPE, "payload": _encoded(payload), "signatures": []})


def payload_of(envelope: DsseEnvelope) -> bytes:
    return _decoded(envelope.payload)


def with_signature(envelope: DsseEnvelope, key: Ed25519PrivateKey, role: str) -> DsseEnvelope:
    """The envelope with this key's signature, which replaces any earlier one by the same key."""
    new = Signature(
        keyid=key_id(key.public_key()),
        sig=_encoded(key.sign(_statement_bytes(envelope))),
        role=role,
        role_sig=_encoded(key.sign(_role_bytes(envelope, role))),
    )
    others = [earlier for earlier in envelope.signatures if earlier.keyid != new.keyid]
    return envelope.model_copy(update={"signatures": (*others, new)})


def is_valid(envelope: DsseEnvelope, signature: Signature, key: Ed25519PublicKey) -> bool:
    """Whether this key signed both the statement and the role."""
    try:
        key.verify(_decoded(signature.sig), _statement_bytes(envelope))
        key.verify(_decoded(signature.role_sig), _role_bytes(envelope, signature.role))
    except InvalidSignature:
        return False
    return True


def _statement_bytes(envelope: DsseEnvelope) -> bytes:
    return _to_sign(envelope.payload_type, payload_of(envelope))


def _role_bytes(envelope: DsseEnvelope, role: str) -> bytes:
    return _to_sign(ROLE_TYPE, canonical_json({"role": role, "statement_sha256": sha256(payload_of(envelope))}))


def _to_sign(kind: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind.encode(), len(payload), payload)


def _encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _decoded(text: str) -> bytes:
    """Empty unless this is exactly one of DSSE's two spellings: a decoder would overlook some changed letters."""
    try:
        content = base64.urlsafe_b64decode(text)
    except ValueError:
        return b""
    return content if text in (_encoded(content), base64.urlsafe_b64encode(content).decode()) else b""
