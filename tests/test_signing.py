import base64
import hashlib
import json
import os
import shutil
from datetime import date

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from contextsafe.contracts.signatures import DsseEnvelope
from contextsafe.pipeline.signing.envelope import is_valid
from sign_off import clock, failing, flipped  # noqa: F401
from support import cli, replace_in

# ruff: noqa: F811
ROLES = ("clinical", "technical")
TRUST = """\
required_roles = ["clinical", "technical"]

[[keys]]
public_key = "clinical.pub"
roles = ["clinical"]

[[keys]]
public_key = "technical.pub"
roles = ["technical"]
"""


@pytest.fixture
def site(failing):
    for role in ROLES:
        assert cli("key", "generate", "--output", failing.folder / role).code == 0
    failing.trust = failing.write("trust.toml", TRUST)
    return failing


@pytest.fixture
def signed(site):
    site.review("confirmed")
    for role in ROLES:
        assert sign(site, role).code == 0
    return site


def sign(site, key, *options, role=None):
    key_file = site.folder / f"{key}.key"
    return cli("receipt", "sign", "--receipt", site.receipt, "--key", key_file, "--role", role or key, *options)


def problems(site, *options, receipt=None):
    outcome = cli("receipt", "verify", "--receipt", receipt or site.receipt, "--trust", site.trust, "--json", *options)
    codes = [each["code"] for each in outcome.json["problems"]]
    assert outcome.code == bool(codes)
    return codes


def public_key(site, name):
    return load_pem_public_key((site.folder / f"{name}.pub").read_bytes())


def test_signing_leaves_the_receipt_alone_and_says_what_it_proves(site):
    receipt = site.receipt.read_bytes()
    for role in ROLES:
        sign(site, role)

    outcome = cli("receipt", "verify", site.pathway, "--build", "b1", "--trust", site.trust)

    assert (outcome.code, site.receipt.read_bytes(), site.verify().code) == (0, receipt, 0)
    for words in ("verdict is FAIL", "without an owner", "This proves", "This does not prove"):
        assert words in outcome.out


def test_securesystemslib_verifies_the_envelope(signed):
    envelope = Envelope.from_dict(json.loads(signed.signatures.read_bytes()))

    accepted = envelope.verify([SSlibKey.from_crypto(public_key(signed, role)) for role in ROLES], threshold=2)

    statement = json.loads(envelope.payload)
    assert len(accepted) == 2 and statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"][0]["digest"] == {"sha256": hashlib.sha256(signed.receipt.read_bytes()).hexdigest()}
    assert statement["predicate"]["review_log"]["head_sha256"] == signed.listing().json["log_head_sha256"]


def test_f034_a_signer_who_is_missing_or_in_the_wrong_role_is_refused(site):
    assert problems(site) == ["not_signed"]
    sign(site, "clinical")
    assert problems(site) == ["role_not_signed"]
    cli("key", "generate", "--output", site.folder / "stranger")
    sign(site, "stranger", role="technical")
    assert problems(site) == ["role_not_signed"]

    site.signatures.unlink()
    sign(site, "clinical", role="technical")
    sign(site, "technical", role="clinical")
    assert problems(site) == ["role_not_signed"] * 2


def test_one_key_cannot_fill_two_roles(site):
    replace_in(site.trust, "technical.pub", "clinical.pub")
    sign(site, "clinical")
    assert sign(site, "clinical", role="technical").error["code"] == "key_already_used"

    envelope = json.loads(site.signatures.read_bytes())
    site.signatures.unlink()
    sign(site, "clinical", role="technical")
    envelope["signatures"] += json.loads(site.signatures.read_bytes())["signatures"]
    site.signatures.write_text(json.dumps(envelope))

    assert problems(site) == ["role_not_signed"] * 2


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("revoked = true", False),
        ("valid_until = 2027-05-31", False),
        ("valid_from = 2027-06-02", False),
        ("valid_from = 2027-06-01\nvalid_until = 2027-06-01", True),
        ('[[keys]]\npublic_key = "technical.pub"\nroles = "other"\nrevoked = true', False),
    ],
)
def test_only_a_current_unrevoked_key_counts(signed, line, counts):
    signed.trust.write_text(TRUST + line)

    assert problems(signed, "--as-of", date(2027, 6, 1)) == ([] if counts else ["role_not_signed"])


def test_changing_any_one_byte_of_the_payload_or_a_signature_is_detected(signed):
    envelope, key = DsseEnvelope.model_validate_json(signed.signatures.read_bytes()), public_key(signed, "clinical")
    signature, payload = envelope.signatures[0], base64.b64decode(envelope.payload)
    changed = [base64.b64encode(flipped(payload, index)).decode() for index in range(len(payload))]
    changed += [flipped(envelope.payload.encode(), index).decode() for index in range(len(envelope.payload))]
    sigs = [flipped(signature.sig.encode(), index).decode() for index in range(len(signature.sig))]

    assert is_valid(envelope, signature, key)
    assert not any(is_valid(envelope.model_copy(update={"payload": each}), signature, key) for each in changed)
    assert not any(is_valid(envelope, signature.model_copy(update={"sig": each}), key) for each in sigs)


def test_a_changed_statement_is_neither_verified_nor_signed(signed):
    envelope = json.loads(signed.signatures.read_bytes())
    payload = base64.b64decode(envelope["payload"]).replace(b'"verdict":"fail"', b'"verdict":"pass"')
    signed.signatures.write_text(json.dumps(envelope | {"payload": base64.b64encode(payload).decode()}))

    assert problems(signed) == ["signature_invalid"]
    assert sign(signed, "technical").error["code"] == "statement_altered"


def test_signatures_do_not_carry_over_to_another_receipt(signed):
    shutil.copy(signed.built("receipt.json", "b2"), signed.receipt)

    assert problems(signed) == ["receipt_mismatch"]


def test_a_log_may_grow_after_signing_but_not_be_cut_short(signed):
    lines = signed.log.read_bytes().splitlines(keepends=True)
    signed.review("severity_changed", "--severity", "low")
    assert problems(signed) == []
    assert "not signed" in sign(signed, "technical").out

    signed.log.write_bytes(b"".join(lines[:-1]))
    assert problems(signed) == ["log_head_mismatch"]
    assert [each["kind"] for each in signed.verify().json["differences"]] == ["signature"]
    signed.log.unlink()
    assert problems(signed) == ["log_head_mismatch"]


def test_a_trust_file_can_require_owners_and_a_sole_signer_can_take_in_new_decisions(site):
    site.trust.write_text("require_owners = true\n" + TRUST)
    sign(site, "clinical")
    assert "owners_required" in problems(site)

    site.review("confirmed", "--owner", "technical:interface-team")
    for role in ROLES:
        sign(site, role)

    assert problems(site) == []


def test_a_release_record_verifies_when_filed_elsewhere_or_retired(signed, tmp_path):
    for path in (signed.receipt, signed.signatures, signed.log):
        shutil.copy(path, tmp_path)
    assert problems(signed, receipt=tmp_path / "receipt.json") == []

    retired = signed.built(f"history/{json.loads(signed.receipt.read_bytes())['payload_sha256']}.json")
    signed.add_build("b1")
    signed.run()

    assert (problems(signed), problems(signed, receipt=retired)) == (["not_signed"], [])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('["clinical", "technical"]', "[]", "at least one role"),
        ("clinical.pub", "clinical.key", "The .key file stays with its owner"),
        ("clinical.pub", "lost.pub", "cannot be read"),
        ('roles = ["technical"]', 'roles = ["technical"]\nrevoke = true', "Did you mean revoked?"),
    ],
)
def test_a_mistyped_trust_file_is_refused_with_its_cause(site, old, new, words):
    replace_in(site.trust, old, new)

    assert words in cli("receipt", "verify", "--receipt", site.receipt, "--trust", site.trust).error["message"]


def test_a_trust_file_is_read_as_people_type_it(signed):
    pasted = (signed.folder / "clinical.pub").read_text().replace("\n", "\n    ")
    typed = TRUST.replace('"clinical.pub"', f'"""\n    {pasted}"""').replace('["technical"]', '"Technical"')
    signed.trust.write_bytes(typed.replace("technical.pub", r".\\technical.pub").replace("\n", "\r\n").encode("utf-16"))

    assert problems(signed) == []


@pytest.mark.parametrize("existing", ["a.b.key", "a.b.pub"])
def test_a_key_is_never_replaced_and_no_half_pair_is_left(tmp_path, existing):
    (tmp_path / existing).write_text("mine")

    assert cli("key", "generate", "--output", tmp_path / "a.b").error["code"] == "output_exists"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


def test_an_encrypted_key_is_private_and_signs_only_with_its_passphrase(failing, monkeypatch):
    monkeypatch.setenv("RIGHT", "päss phrase")
    monkeypatch.setenv("WRONG", "another")
    generate = ("key", "generate", "--output", failing.folder / "clinical", "--passphrase-env")
    assert cli(*generate, "UNSET").error["code"] == "no_passphrase"
    cli(*generate, "RIGHT")

    assert os.name != "posix" or (failing.folder / "clinical.key").stat().st_mode & 0o777 == 0o600
    assert sign(failing, "clinical").error["code"] == "no_passphrase"
    assert sign(failing, "clinical", "--passphrase-env", "WRONG").error["code"] == "wrong_passphrase"
    assert sign(failing, "clinical", "--passphrase-env", "RIGHT").code == 0


def test_a_signature_cannot_be_moved_to_another_role_that_its_key_holds(site):
    replace_in(site.trust, 'roles = ["clinical"]', 'roles = ["clinical", "x"]')
    sign(site, "technical")
    sign(site, "clinical", role="x")
    assert problems(site) == ["role_not_signed"]

    replace_in(site.signatures, '"role": "x"', '"role": "clinical"')

    assert problems(site) == ["signature_invalid"]


def test_a_signed_acceptance_that_was_withdrawn_or_has_expired_is_named(site, monkeypatch):
    ids = [each["finding_id"] for each in site.accept()]
    for role in ROLES:
        assert "No longer" not in sign(site, role).out
    verify = ("receipt", "verify", "--receipt", site.receipt, "--trust", site.trust)

    site.review("withdrawn", "--finding", ids[0])
    assert f"No longer accepted: {ids[0]}\n" in cli(*verify).out
    monkeypatch.setattr("contextsafe.pipeline.review.ledger.date", clock(date.max))
    assert sorted(cli(*verify, "--json").json["no_longer_accepted"]) == sorted(ids)
