"""Add a signature to a receipt's envelope. The receipt itself is only read."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.signatures import DsseEnvelope
from contextsafe.pipeline.chain import locked
from contextsafe.pipeline.signing.envelope import enclose, envelope_path, with_signature
from contextsafe.pipeline.signing.keys import key_id
from contextsafe.pipeline.signing.statement import Record, Signed
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import write_atomically


def add_signature(record: Record, key: Ed25519PrivateKey, role: str) -> Signed:
    """All signers sign the first one's statement, and only while it is still true of the receipt and the log."""
    path = envelope_path(record.path)
    with locked(path):
        envelope = read_document(path, DsseEnvelope) if path.exists() else enclose(record.payload())
        signed, own = record.signed_in(envelope), key_id(key.public_key())
        if all(earlier.keyid == own and earlier.role == role for earlier in envelope.signatures):
            # Nobody else's signature is lost by taking in the decisions that were recorded since.
            envelope = enclose(record.payload())
            signed = record.signed_in(envelope)
        for earlier in envelope.signatures:
            if earlier.keyid == own and earlier.role != role:
                cause = f"this key has signed as {earlier.role}, and one key cannot fill two roles"
                mend = "Use the other signer's key. If that role was a slip, move this file away and sign afresh."
                raise Refusal("key_already_used", str(path), cause, mend)
        write_atomically(path, with_signature(envelope, key, role).to_bytes())
    return signed
