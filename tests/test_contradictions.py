"""A result that says two things at once must not pass for the right one."""

import json

import pytest

from contextsafe.fixtures.writers import fhir
from reading import NOON
from support import charts, findings


@pytest.mark.parametrize(("flags", "passes"), [("H~A", True), ("H~L", False), ("N~H", False)])
def test_flags_that_disagree_fail(site, flags, passes):
    site.edit("lis_return", "|27.0-38.0|H|", f"|27.0-38.0|{flags}|")

    assert {case_id for case_id, *_ in findings(site.payload())} == (set() if passes else {"CTP-012"})


@pytest.mark.parametrize("element", ["unit", "code"])
def test_a_quantity_whose_code_and_shown_unit_differ_fails(site, element):
    bundle = json.loads(fhir.to_json(fhir.write_bundle(charts(), "results", NOON)))
    bundle["entry"][-2]["resource"]["valueQuantity"][element] = "g/L"
    site.give("lis_return", {"results.json": json.dumps(bundle)})

    assert {each[:3] for each in findings(site.payload())} == {("CTP-014", "lab_result", "lis_return")}


def test_a_final_result_under_a_cancelled_order_does_not_pass(site):
    site.edit("lis_return", "|||F\rOBX|1|NM|CS-SAME", "|||X\rOBX|1|NM|CS-SAME")

    assert [(found.case_id, found.reason) for found in site.payload().divergence.findings] == 2 * [
        ("CTP-008", "order_cancelled")
    ]
