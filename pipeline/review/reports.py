"""Draw a build's reports again from its stored documents, so that none shows an acceptance that has ended."""

from contextlib import suppress
from pathlib import Path

from contextsafe.contracts.build import Manifest, Sources, StepRecord
from contextsafe.contracts.canonical import digest, sha256
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.contracts.rulebook import Results
from contextsafe.pipeline.options import LANGUAGES
from contextsafe.pipeline.review.ledger import Ledger
from contextsafe.pipeline.review.log import ReviewLog
from contextsafe.tasks.engine.files import read_if_there, write_atomically
from contextsafe.tasks.engine.folder import FINDINGS_FILES, MANIFEST, RECEIPT, SUMS, BuildFolder, checksums
from contextsafe.tasks.engine.locks import in_use
from contextsafe.tasks.engine.store import step_key
from contextsafe.tasks.rendering.findings_files import findings_files
from contextsafe.tasks.rendering.report import Report


def redraw_reports(home: Path) -> list[str]:
    """Bring each build of the workspace into line with its log. Give the labels of those that could not be."""
    failed = []
    for path in sorted(home.glob("builds/*/")):
        folder = BuildFolder(path)
        if not _step_with_acceptances(folder.manifest()):
            continue
        try:
            with in_use(home), folder.locked():
                _redraw(folder)
        except (Refusal, ValueError):
            failed.append(path.name)
            for name in FINDINGS_FILES:  # No report is better than an untrue one.
                with suppress(OSError):
                    (path / name).unlink()
    return failed


def language_of(manifest: Manifest) -> str:
    used = {step.inputs.get("lang") for step in manifest.steps}
    return next((lang for lang in LANGUAGES if digest(lang) in used), LANGUAGES[0])


def _step_with_acceptances(manifest: Manifest | None) -> StepRecord | None:
    """The step that drew the current reports, if they show any acceptance."""
    steps = manifest.steps if manifest and manifest.complete else ()
    return next((step for step in steps if step.inputs.get("accepted") not in (None, digest({}))), None)


def _redraw(folder: BuildFolder) -> None:
    manifest = folder.manifest()
    if not manifest or not (step := _step_with_acceptances(manifest)):
        return  # A run has changed the folder meanwhile.
    receipt = folder.load(RECEIPT, Receipt)
    accepted = Ledger.read(ReviewLog.of_build(folder)).accepted_now(receipt)
    inputs = step.inputs | {"accepted": digest(accepted)}
    if inputs == step.inputs:
        return
    # New sums must not vouch for a manifest that somebody has edited.
    if not folder.shows({SUMS: checksums(manifest, read_if_there(folder.path / MANIFEST) or b"")}):
        raise Refusal("artifact_changed", SUMS, "this does not match the manifest", "Run the build again.")
    results, sources = folder.load("results.json", Results), folder.load("sources.json", Sources)
    files = findings_files(Report(manifest.build, receipt, results.details, sources, accepted), language_of(manifest))
    redrawn = StepRecord(
        step=step.step,
        key=step_key(step.step, inputs, manifest.code_sha256),
        inputs=inputs,
        outputs={name: sha256(content) for name, content in files.items()},
    )
    steps = tuple(redrawn if other is step else other for other in manifest.steps)
    manifest = manifest.model_copy(update={"steps": steps})
    files[MANIFEST] = manifest.to_bytes()
    files[SUMS] = checksums(manifest, files[MANIFEST])
    for name, content in files.items():  # The manifest follows the reports, so after a crash they are drawn again.
        write_atomically(folder.path / name, content)
