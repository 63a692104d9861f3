"""What is signed: the receipt's bytes, its verdict, and the review log as far as it went."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from contextsafe.contracts.canonical import canonical_json, sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.review import LoggedEvent
from contextsafe.contracts.signatures import DsseEnvelope, LogHead, Release, Resource, Statement
from contextsafe.pipeline.chain import LogLine, head, locked
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.pipeline.signing.envelope import enclose, envelope_path, payload_of, with_signature
from contextsafe.pipeline.signing.keys import key_id
from contextsafe.tasks.engine.documents import read_bytes, read_document, read_receipt
from contextsafe.tasks.engine.files import write_atomically


@dataclass(frozen=True)
class Signed:
    """What was signed, and what has happened since. `ended` lists its acceptances that no longer stand."""

    release: Release
    later_decisions: int
    ended: list[str]


@dataclass(frozen=True)
class ReviewedReceipt:
    """A receipt and its review log, each read and found whole."""

    path: Path
    receipt: Receipt
    file_sha256: str
    log: Path
    entries: Sequence[LogLine[LoggedEvent]]

    @classmethod
    def read(cls, path: Path, log: ReviewLog) -> "ReviewedReceipt":
        return cls(path, read_receipt(path), sha256(read_bytes(path)), log.path, log.read())

    def payload(self, events: int | None = None) -> bytes:
        """The statement with the log's first `events` decisions, or with all of them."""
        ledger, payload = Ledger.of(self.entries[:events]), self.receipt.payload
        day = payload.scope.as_of or date.min
        release = Release(
            payload_sha256=self.receipt.payload_sha256,
            verdict=payload.verdict,
            summary=payload.summary,
            review_log=LogHead(events=ledger.events, head_sha256=ledger.head),
            accepted=ledger.accepted(self.receipt, day),
            unowned=ledger.state(self.receipt, day).unowned,
        )
        # The name is fixed, because a receipt is renamed when it goes into history or is filed.
        subject = Resource(name="receipt.json", digest={"sha256": self.file_sha256})
        return canonical_json(Statement(subject=(subject,), predicate=release).to_data())

    def signed_in(self, envelope: DsseEnvelope) -> Signed:
        """The envelope's claims, refused unless they are just what this receipt and log give."""
        where = str(envelope_path(self.path))
        altered = Refusal("statement_altered", where, "the signed statement was changed", "Restore it from a copy.")
        try:
            statement = Statement.model_validate_json(payload_of(envelope))
        except ValidationError:
            raise altered from None
        if statement.subject[0].hashes != {"sha256": self.file_sha256}:
            mend = "Use the receipt that was signed, with its line ends unchanged, or move this file away and re-sign."
            raise Refusal("receipt_mismatch", where, "these signatures are for another receipt", mend)
        pinned = statement.predicate.review_log
        if head(self.entries[: pinned.events]) != pinned.head_sha256:
            cause = f"the review log is missing, cut short or rewritten: {pinned.events} decisions were signed"
            raise Refusal("log_head_mismatch", str(self.log), cause, "Restore it, or name the right one with --log.")
        if payload_of(envelope) != self.payload(pinned.events):
            raise altered
        standing = Ledger.of(self.entries).accepted_now(self.receipt)
        ended = [finding_id for finding_id in statement.predicate.accepted if finding_id not in standing]
        return Signed(statement.predicate, len(self.entries) - pinned.events, ended)

    def add_signature(self, key: Ed25519PrivateKey, role: str) -> Signed:
        """Sign the first signer's statement, if it is still true of the receipt and the log."""
        path = envelope_path(self.path)
        with locked(path):
            envelope = read_document(path, DsseEnvelope) if path.exists() else enclose(self.payload())
            signed, own = self.signed_in(envelope), key_id(key.public_key())
            if all(earlier.keyid == own and earlier.role == role for earlier in envelope.signatures):
                # Nobody else's signature is lost by taking in the decisions that were recorded since.
                envelope = enclose(self.payload())
                signed = self.signed_in(envelope)
            for earlier in envelope.signatures:
                if earlier.keyid == own and earlier.role != role:
                    cause = f"this key has signed as {earlier.role}, and one key cannot fill two roles"
                    mend = "Use the other signer's key. If that role was a slip, move this file away and sign afresh."
                    raise Refusal("key_already_used", str(path), cause, mend)
            write_atomically(path, with_signature(envelope, key, role).to_bytes())
        return signed
