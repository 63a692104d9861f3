"""The pack's own words: what mapping matches against, and what a profile may not rebind."""

from collections.abc import Sequence
from datetime import date

from contextsafe.contracts.base import Contract
from contextsafe.contracts.case import Case
from contextsafe.contracts.lab_table import LabTable
from contextsafe.contracts.terminology import BIRTH, COMMON_UNITS, FLAGS, fold, fold_unit
from contextsafe.contracts.values import ADMINISTRATIVE


class KnownOrder(Contract):
    case_id: str
    test: str | None = None
    analyte: str | None = None


class Glossary(Contract):
    """`words` gives, for each facet that a row can bind, its known tokens by their folded form."""

    as_of: date
    orders: dict[str, KnownOrder]
    support: dict[str, dict[str, str]]
    words: dict[str, dict[str, str]]

    @classmethod
    def of(cls, cases: Sequence[Case], lab_table: LabTable | None = None, as_of: date = date.max) -> "Glossary":
        rows = lab_table.rows if lab_table else ()
        analytes = {row.test: row.analyte or row.test for row in rows}
        orders = {
            spcu.context_id: KnownOrder(case_id=case.case_id)
            for case in cases
            for spcu in case.concepts.sex_parameter_for_clinical_use
            if spcu.context_id
        }
        for case in cases:
            for order in case.orders:
                analyte = analytes.setdefault(order.test, order.test)
                orders[order.order_id] = KnownOrder(case_id=case.case_id, test=order.test, analyte=analyte)
        sexes = [sex for case in cases for sex in case.concepts.recorded_sex_or_gender]
        words = {
            "name": [name for case in cases for name in case.given_names],
            "test": list(analytes),
            "analyte": list(analytes.values()),
            "unit": [*COMMON_UNITS, *(row.unit for row in rows)],
            "context": [
                ADMINISTRATIVE,
                BIRTH,
                "us-core-sex",
                "legal-sex",
                *(s.context for s in sexes if s.context),
            ],
            "source": [sex.source for sex in sexes if sex.source],
            "support": [support.code for case in cases for support in case.supporting_observations],
        }
        spellings = {facet: {folded(facet, word): word for word in sorted(words[facet])} for facet in words}
        return cls(
            as_of=as_of,
            orders=orders,
            support={c.case_id: {o.code: o.observation_id for o in c.supporting_observations} for c in cases},
            words=spellings | {"flag": FLAGS},
        )

    def spelling(self, facet: str, token: str) -> str | None:
        """The pack's spelling of a token, or None if it is not one of its words."""
        return self.words[facet].get(folded(facet, token))


def folded(facet: str, token: str) -> str:
    return fold_unit(token) if facet == "unit" else fold(token)
