from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

import click

from contextsafe.contracts.canonical import readable_json
from contextsafe.pipeline.commands.key import passphrase_option, read_passphrase
from contextsafe.pipeline.console import GATE_FAILED, say, say_bytes, shown
from contextsafe.pipeline.options import Group, date_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.pipeline.receipt_options import ReceiptOptions, receipt_options
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.documents import read_bytes, read_receipt

if TYPE_CHECKING:
    from contextsafe.pipeline.signing.statement import Signed
    from contextsafe.pipeline.signing.trust import SignatureCheck

PROVES = (
    "Holders of keys that the trust file gives these roles signed this exact receipt, each in that role.",
    "The review log still begins with the decisions that it had when the first of them signed.",
)
DOES_NOT_PROVE = (
    "That the build passed, or that any system is safe, compliant or clinically approved.",
    "That the receipt follows from the evidence (`contextsafe verify` checks that), or where the exports came from.",
    "When it was signed, who held the keys, or that the signers named in the review log agreed.",
)


@click.group("receipt", cls=Group)
def command() -> None:
    """Work with stored receipts."""


@command.command()
@path_option("--before", "The earlier receipt.")
@path_option("--after", "The later receipt.")
@output_option
def diff(before: Path, after: Path, output: Path | None) -> None:
    """Compare two receipts, and print the delta."""
    deliver(compare_receipts(read_receipt(before), read_receipt(after)).to_bytes(), output)


def _role(context: click.Context, parameter: click.Parameter, typed: str) -> str:
    from pydantic import TypeAdapter

    from contextsafe.contracts.labels import Role

    try:
        return str(TypeAdapter(Role).validate_python(typed))
    except ValueError:
        raise click.BadParameter("a role is a short word such as clinical or lab_lead") from None


@command.command()
@receipt_options
@path_option("--key", "Your .key file.")
@click.option("--role", required=True, metavar="ROLE", callback=_role, help="Your role, as the trust file names it.")
@passphrase_option
def sign(named: ReceiptOptions, key: Path, role: str, passphrase_env: str | None) -> None:
    """Add your signature to the receipt's .dsse.json file. The receipt itself does not change.

    Example: contextsafe receipt sign --receipt builds/2027.1/receipt.json --key keys/clinical.key --role clinical
    """
    from contextsafe.pipeline.signing.envelope import envelope_path
    from contextsafe.pipeline.signing.keys import read_private_key
    from contextsafe.pipeline.signing.statement import ReviewedReceipt

    receipt = named.receipt_path()
    if named.log:
        read_bytes(named.log)  # A mistyped name must not be signed as an empty log.
    reviewed = ReviewedReceipt.read(receipt, named.review_log())
    signed = reviewed.add_signature(read_private_key(key, lambda: read_passphrase(passphrase_env)), role)
    say(f"Signed as {role}: {shown(envelope_path(receipt))}", bold=True)
    _say_signed(signed)


@command.command()
@receipt_options
@path_option("--trust", "The trust file: keys, their roles, and the roles required.")
@date_option("--as-of", "The day on which the keys must be valid. Default: today.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(named: ReceiptOptions, trust: Path, as_of: date | None, as_json: bool) -> int:
    """Check that every required role has signed this receipt and its review log. Exits 1 if not.

    Example: contextsafe receipt verify --receipt builds/2027.1/receipt.json --trust trust.toml
    """
    from contextsafe.pipeline.signing.trust import Keyring, check_signatures

    receipt = named.receipt_path()
    read_bytes(receipt)  # A mistyped name is refused, not reported as unsigned.
    found = check_signatures(receipt, named.review_log(), Keyring(trust), as_of or date.today())
    if as_json:
        say_bytes(_as_json(found))
    else:
        _summarise(found)
    return GATE_FAILED if found.problems else 0


def _summarise(found: "SignatureCheck") -> None:
    say(f"Signatures: {'NOT VALID' if found.problems else 'VALID'}", "red" if found.problems else "green", bold=True)
    for signature, objection in found.signers:
        verdict = f"does not count, because {objection}" if objection else "good"
        say(f"  {signature.role} (key {signature.keyid[:12]}): {verdict}")
    for problem in found.problems:
        say(f"  {problem}")
    if found.signed and not found.problems:
        _say_signed(found.signed)
        for heading, lines in (("This proves:", PROVES), ("This does not prove:", DOES_NOT_PROVE)):
            say(heading, bold=True)
            for line in lines:
                say(f"  {line}")


def _say_signed(signed: "Signed") -> None:
    release = signed.release
    say(f"The receipt's verdict is {release.verdict.upper()}: {release.payload_sha256}")
    say(f"Decisions pinned from the review log: {release.review_log.events}")
    if release.accepted:
        say(f"Accepted findings: {len(release.accepted)}, the first ending on {min(release.accepted.values())}")
    if signed.ended:
        say(f"No longer accepted: {', '.join(signed.ended)}", "yellow")
    if release.unowned:
        say(f"Findings without an owner: {len(release.unowned)}", "yellow")
    if signed.later_decisions:
        say(f"Decisions recorded after the first signature, and so not signed: {signed.later_decisions}", "yellow")


def _as_json(found: "SignatureCheck") -> bytes:
    signed = found.signed
    report = {
        "valid": not found.problems,
        "signatures": [{"role": signer.role, "keyid": signer.keyid, "objection": why} for signer, why in found.signers],
        "problems": [{"code": error.code, "path": error.where, "message": error.message} for error in found.problems],
        "release": signed.release.to_data() if signed else None,
        "later_decisions": signed.later_decisions if signed else 0,
        "no_longer_accepted": signed.ended if signed else [],
        "proves": () if found.problems else PROVES,
        "does_not_prove": DOES_NOT_PROVE,
    }
    return readable_json(report)
