"""No manifest lists a comparison, so each is checked against the two receipts that it compares."""

from collections.abc import Iterator
from pathlib import Path

from contextsafe.contracts.delta import Delta
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.pipeline.options import LANGUAGES
from contextsafe.pipeline.verification.differences import Difference
from contextsafe.tasks.diffing.compare import compare_receipts
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.files import read_if_there
from contextsafe.tasks.engine.folder import DELTA, DELTA_PAGE, BuildFolder
from contextsafe.tasks.rendering.pages import delta_page


def check_deltas(folder: Path, receipt: Receipt, *, same_code: bool) -> Iterator[Difference]:
    for comparison in sorted(folder.glob("diff-*/")):
        for name, fault in _faults(comparison, receipt, same_code):
            yield Difference("recomputed", f"{comparison.name}/{name}", f"{fault}. Run diff again, or delete it")


def _faults(comparison: Path, after: Receipt, same_code: bool) -> Iterator[tuple[str, str]]:
    earlier, later = comparison.name.removeprefix("diff-"), comparison.parent.name
    page = read_if_there(comparison / DELTA_PAGE)
    if not (comparison / DELTA).exists():
        if page is not None:
            yield DELTA_PAGE, f"its {DELTA} is gone"
        return
    delta = read_document(comparison / DELTA, Delta)
    try:
        before = BuildFolder(comparison.parent.parent / earlier).receipt()
    except Refusal:
        yield DELTA, f"it compares a receipt that build {earlier} no longer has"
        return
    if delta.before_payload_sha256 != before.payload_sha256:
        yield DELTA, f"it compares a receipt that build {earlier} no longer has"
    elif delta.after_payload_sha256 != after.payload_sha256:
        yield DELTA, f"it compares a receipt that build {later} no longer has"
    elif same_code and compare_receipts(before, after) != delta:
        yield DELTA, "the two receipts give another"
    elif page is not None and not _is_page_of(delta, page, f"{earlier} → {later}", same_code):
        yield DELTA_PAGE, f"this is not the page that {DELTA} gives"


def _is_page_of(delta: Delta, page: bytes, title: str, same_code: bool) -> bool:
    if same_code:
        return any(page == delta_page(delta, lang, title) for lang in LANGUAGES)
    # Another version words the page differently, but it names both receipts.
    return delta.before_payload_sha256.encode() in page and delta.after_payload_sha256.encode() in page
