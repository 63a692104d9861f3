"""Check a receipt's signatures against a trust file."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from contextsafe.contracts.documents import nearest_hint
from contextsafe.contracts.errors import Refusal, inside
from contextsafe.contracts.signatures import DsseEnvelope, Signature, Trust, TrustedKey
from contextsafe.contracts.text import to_text
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.pipeline.signing.envelope import envelope_path, is_valid
from contextsafe.pipeline.signing.keys import key_id, public_key_in
from contextsafe.pipeline.signing.statement import ReviewedReceipt, Signed
from contextsafe.tasks.engine.documents import read_bytes, read_document


class Keyring:
    """A trust file's keys, by their ids. One key may have several entries."""

    def __init__(self, path: Path) -> None:
        self.trust = read_document(path, Trust)
        self.keys: dict[str, Ed25519PublicKey] = {}
        self._entries: dict[str, list[TrustedKey]] = {}
        for index, entry in enumerate(self.trust.keys):
            with inside(f"{path}, keys[{index}].public_key"):
                key = _public_key(entry.public_key.strip(), path.parent)
            self.keys[key_id(key)] = key
            self._entries.setdefault(key_id(key), []).append(entry)

    def objection(self, signature: Signature, day: date) -> str | None:
        """Why the trust file does not let this key fill this role."""
        if signature.keyid not in self.keys:
            return "the key is not in the trust file"
        entries = self._entries[signature.keyid]
        # Nothing shows when a signature was made, so a revoked key's earlier signatures fall with it.
        if any(entry.revoked for entry in entries):
            return "the key is revoked"
        in_role = [entry for entry in entries if signature.role in entry.roles]
        if not in_role:
            return f"the key is trusted only as {', '.join(role for entry in entries for role in entry.roles)}"
        if not any((entry.valid_from or date.min) <= day <= (entry.valid_until or date.max) for entry in in_role):
            return f"the key is not valid on {day}"
        return None


def _public_key(written: str, folder: Path) -> Ed25519PublicKey:
    """`written` is a key's own text, or its file's name."""
    if "-----" in written or "\0" in written:
        return public_key_in(written)
    return public_key_in(to_text(read_bytes(folder / written.replace("\\", "/"))))


@dataclass
class SignatureCheck:
    """`signers` holds each signature, with the reason if it does not count."""

    signed: Signed | None = None
    signers: list[tuple[Signature, str | None]] = field(default_factory=list)
    problems: list[Refusal] = field(default_factory=list)


def check_signatures(receipt: Path, log: ReviewLog, keyring: Keyring, day: date) -> SignatureCheck:
    """Judge each signature, and list what keeps the receipt from being validly signed."""
    try:
        envelope = _whole_envelope(envelope_path(receipt), keyring)
        signed = ReviewedReceipt.read(receipt, log).signed_in(envelope)
    except Refusal as refusal:
        return SignatureCheck(problems=[refusal])
    found = SignatureCheck(signed)
    uses = Counter(signature.keyid for signature in envelope.signatures)
    for signature in envelope.signatures:
        twice = "one key cannot fill two roles" if uses[signature.keyid] > 1 else None
        found.signers.append((signature, twice or keyring.objection(signature, day)))
    filled = {signature.role for signature, objection in found.signers if not objection}
    found.problems += [_unfilled(role, keyring.trust) for role in keyring.trust.required_roles if role not in filled]
    if keyring.trust.require_owners and signed.release.unowned:
        cause = "these findings had no owner when the receipt was signed"
        mend = "Assign owners, move the signatures away and sign afresh."
        found.problems.append(Refusal("owners_required", ", ".join(signed.release.unowned), cause, mend))
    return found


def _whole_envelope(path: Path, keyring: Keyring) -> DsseEnvelope:
    """A signature by a key that the trust file lacks cannot be checked, and never counts."""
    if not path.exists():
        raise Refusal("not_signed", str(path), "the receipt has no signatures", "Use `contextsafe receipt sign`.")
    envelope = read_document(path, DsseEnvelope)
    for signature in envelope.signatures:
        if signature.keyid in keyring.keys and not is_valid(envelope, signature, keyring.keys[signature.keyid]):
            cause = f"the {signature.role} signature, its role or the statement was changed after signing"
            raise Refusal("signature_invalid", str(path), cause, "Restore the file from a copy.")
    return envelope


def _unfilled(role: str, trust: Trust) -> Refusal:
    granted = {name for entry in trust.keys for name in entry.roles}
    mend = "Have that role sign."
    if role not in granted:
        mend = f"The trust file gives no key this role. {nearest_hint(role, granted)}".strip()
    return Refusal("role_not_signed", role, "no signature that counts fills this role", mend)
