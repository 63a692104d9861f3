"""Check a receipt's signatures against a trust file."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from contextsafe.contracts.documents import nearest_hint, read_bytes, read_document
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.signatures import DsseEnvelope, Release, Signature, Trust, TrustedKey
from contextsafe.contracts.text import to_text
from contextsafe.tasks.signing.envelope import envelope_path, is_valid
from contextsafe.tasks.signing.keys import key_id, public_key_in
from contextsafe.tasks.signing.statement import Record


@dataclass(frozen=True)
class Keyring:
    """A trust file with its keys loaded. One key may have several entries."""

    trust: Trust
    keys: dict[str, tuple[Ed25519PublicKey, list[TrustedKey]]]

    @classmethod
    def read(cls, path: Path) -> "Keyring":
        keyring = cls(read_document(path, Trust), {})
        for index, entry in enumerate(keyring.trust.keys):
            try:
                written = entry.public_key.strip()
                inline = "-----" in written or "\0" in written
                key = public_key_in(
                    written if inline else to_text(read_bytes(path.parent / written.replace("\\", "/")))
                )
            except Refusal as refusal:
                raise refusal.inside(f"{path}, keys[{index}].public_key") from None
            keyring.keys.setdefault(key_id(key), (key, []))[1].append(entry)
        return keyring

    def objection(self, signature: Signature, day: date) -> str | None:
        """Why the trust file does not let this key fill this role."""
        if signature.keyid not in self.keys:
            return "the key is not in the trust file"
        _, entries = self.keys[signature.keyid]
        # Nothing shows when a signature was made, so a revoked key's earlier signatures fall with it.
        if any(entry.revoked for entry in entries):
            return "the key is revoked"
        in_role = [entry for entry in entries if signature.role in entry.roles]
        if not in_role:
            return f"the key is trusted only as {', '.join(role for entry in entries for role in entry.roles)}"
        if not any((entry.valid_from or date.min) <= day <= (entry.valid_until or date.max) for entry in in_role):
            return f"the key is not valid on {day}"
        return None


@dataclass
class Checked:
    """`signers` holds each signature, with the reason if it does not count."""

    release: Release | None = None
    later_decisions: int = 0
    signers: list[tuple[Signature, str | None]] = field(default_factory=list)
    problems: list[Refusal] = field(default_factory=list)


def check_signatures(receipt: Path, log: Path, keyring: Keyring, day: date) -> Checked:
    path, found = envelope_path(receipt), Checked()
    try:
        if not path.exists():
            raise Refusal("not_signed", str(path), "the receipt has no signatures", "Use `contextsafe receipt sign`.")
        record, envelope = Record.read(receipt, log), read_document(path, DsseEnvelope)
        for signature in (each for each in envelope.signatures if each.keyid in keyring.keys):
            if not is_valid(envelope, signature, keyring.keys[signature.keyid][0]):
                cause = f"the {signature.role} signature does not match the statement, so one of them was changed"
                raise Refusal("signature_invalid", str(path), cause, "Restore the file from a copy.")
        release = record.release_in(envelope)
    except Refusal as refusal:
        return Checked(problems=[refusal])
    uses = Counter(signature.keyid for signature in envelope.signatures)
    for signature in envelope.signatures:
        twice = "one key cannot fill two roles" if uses[signature.keyid] > 1 else None
        found.signers.append((signature, twice or keyring.objection(signature, day)))
    found.release, found.later_decisions = release, len(record.entries) - release.review_log.events
    filled = {signature.role for signature, objection in found.signers if not objection}
    granted = {role for entry in keyring.trust.keys for role in entry.roles}
    for role in (role for role in keyring.trust.required_roles if role not in filled):
        ungranted = f"The trust file gives no key this role. {nearest_hint(role, granted)}".strip()
        mend = "Have that role sign." if role in granted else ungranted
        found.problems.append(Refusal("role_not_signed", role, "no signature that counts fills this role", mend))
    if keyring.trust.require_owners and release.unowned:
        cause = "these findings had no owner when the receipt was signed"
        mend = "Assign owners, move the signatures away and sign afresh."
        found.problems.append(Refusal("owners_required", ", ".join(release.unowned), cause, mend))
    return found
