"""ContextSafe from Python. The commands are thin wrappers around these."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date, datetime
from importlib import import_module
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from contextsafe.contracts.canonical import digest
from contextsafe.contracts.delta import Delta
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt, Verdict, verdict_of
from contextsafe.pipeline.jobs import build_job
from contextsafe.pipeline.launcher import Workers, forget_tasks, import_luigi, run_here, run_tasks
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.folder import DELTA, DELTA_PAGE, BuildFolder
from contextsafe.tasks.engine.job import BuildJob, Job
from contextsafe.tasks.engine.locks import in_use
from contextsafe.tasks.engine.store import CACHE_FOLDER, Store, code_digest
from contextsafe.tasks.engine.workspace import Workspace, head_file

__all__ = ["Comparison", "Refusal", "Run", "diff", "load_receipt", "receipt_task", "run", "run_many"]

Pathlike = str | PathLike[str]


@dataclass(frozen=True)
class Run:
    """`steps` says of each step whether it `ran` or was `reused`. `accepted` gives each known issue's last day.

    `unclaimed` lists what is in the build's evidence folder and is read by no boundary.
    """

    pathway: Path
    build: str
    folder: Path
    receipt: Receipt
    steps: dict[str, str]
    accepted: dict[str, date] = field(default_factory=dict)
    unclaimed: list[str] = field(default_factory=list)

    @property
    def gate(self) -> Verdict:
        """The verdict once known issues are set aside. The receipt's own verdict never changes."""
        payload = self.receipt.payload
        if self.accepted and all(finding.finding_id in self.accepted for finding in payload.divergence.findings):
            return verdict_of(payload.summary | {"fail": 0})
        return payload.verdict


@dataclass(frozen=True)
class Comparison:
    folder: Path
    delta: Delta


def load_receipt(path: Pathlike) -> Receipt:
    return read_receipt(Path(path))


def run(pathway: Pathlike, build: str, **options: Any) -> Run:
    """Run one build. The options are those of `run_many`."""
    return run_many([pathway], build, **options)[0]


def run_many(
    pathways: Sequence[Pathlike],
    build: str,
    *,
    since: datetime | None = None,
    lang: str = "en-US",
    workers: int = 1,
    scheduler_url: str | None = None,
    progress: Callable[[BuildJob], Callable[[str, int], None]] | None = None,
) -> list[Run]:
    """Run the same build of several pathways as one graph. A refused pathway does not stop the others.

    `progress` is given each job, and gives the function that hears of each block read from a boundary.
    """
    files = list(dict.fromkeys(Path(pathway).absolute() for pathway in pathways))
    if len({file.parent.resolve() for file in files}) < len(files):
        cause = "two pathways in one folder would write to the same builds folder"
        raise Refusal("shared_folder", str(files[0].parent), cause, "Give each pathway a folder of its own.")
    roots, errors = [], []
    with in_use(*(file.parent for file in files if file.is_file())):
        for file in files:
            try:
                roots.append(_prepared(file, build, since, lang, ()))
            except Refusal as refusal:
                errors.append(refusal)
        for root in roots if progress and workers == 1 else ():
            root.job.progress = progress and progress(root.job)
        try:
            _run_and_publish(roots, Workers(workers, scheduler_url))
            if errors:
                raise errors[0]
            return [_finished(root) for root in roots]
        finally:
            if roots:
                forget_tasks()


def _run_and_publish(roots: list[Any], workers: Workers) -> None:
    """A run that does not finish is published as such: its steps are listed, and it shows no receipt."""
    try:
        run_tasks(roots, workers)
    finally:
        for root in roots:
            if not root.complete():
                root.job.folder.publish(root.visible_files())


def receipt_task(
    pathway: Pathlike, build: str, *, since: datetime | None = None, lang: str = "en-US", after: Iterable[Any] = ()
) -> Any:
    """A luigi task for a workflow of your own to require. Its output is the build's receipt.json.

    `after` are tasks of yours that write the build's exports. No evidence is looked at until they are complete.
    """
    import_module("contextsafe.tasks.engine.step")  # This imports luigi plainly, so the workflow's own settings hold.
    return _prepared(Path(pathway).absolute(), build, since, lang, tuple(after))


def _prepared(file: Path, build: str, since: datetime | None, lang: str, producers: Sequence[Any]) -> Any:
    """Until a run ends well, its folder shows no receipt that the present inputs would not give."""
    folder = BuildFolder.of(file, build)
    is_current = False
    try:
        job = _job(Workspace.open(file), build, since, lang, producers)
        from contextsafe.tasks.publishing.task import PublishBuild
        from contextsafe.tasks.receipt.task import IssueReceipt

        job.store = Store(file.parent / CACHE_FOLDER)
        for key in folder.damaged_keys():
            job.store.forget(key)
        is_current = IssueReceipt(job=job).complete()
        return PublishBuild(job=job)
    finally:
        if not is_current and file.is_file():
            folder.withdraw()


def _job(workspace: Workspace, build: str, since: datetime | None, lang: str, producers: Sequence[Any]) -> BuildJob:
    """Every input but the evidence is checked here, so that a fault in one is not found after a long read."""
    job = build_job(workspace, build, since)
    job.lang, job.producers = lang, producers
    with ThreadPoolExecutor(1) as aside:
        # Hashing leaves the interpreter free, so exports that no task is to make are hashed beside the rest.
        hashing = aside.submit(dict if producers else job.all_exports)
        documents = [workspace.pathway, workspace.pack, workspace.roster, *workspace.profiles.values(), job.plan]
        asked: list[object] = [document.digest() for document in documents if document]
        if workspace.review_log.exists() or head_file(workspace.file.parent, workspace.review_log).exists():
            from contextsafe.pipeline.review.ledger import Ledger
            from contextsafe.pipeline.review.log import ReviewLog

            log = ReviewLog.of(workspace)
            entries = log.read()
            log.note_head(entries)  # Decisions that were recorded elsewhere are guarded from now on.
            ledger = Ledger.of(entries)
            job.accepted = ledger.accepted_now
            asked.append(ledger.head)
        asked += [
            since,
            lang,
            job.pack_is_approved,
            code_digest(),
            workspace.file.parent.name.encode(errors="replace").hex(),
        ]
        import_luigi()
    asked.append([(source.name, source.sha256) for sources in hashing.result().values() for source in sources])
    job.label = f"{workspace.pathway.name}/{build}/{digest(asked)[:12]}"
    return job


def _finished(root: Any) -> Run:
    from contextsafe.tasks.receipt.task import IssueReceipt

    job: BuildJob = root.job
    _raise_if_unfinished(job, root.requires())
    steps = {step.record.step: "ran" if step.ran else "reused" for step in root.finished_steps()}
    receipt = IssueReceipt(job=job).document()
    accepted = _still_accepted(job, receipt)
    unclaimed = job.workspace.unclaimed(job.build, chain(*job.all_exports().values()))
    return Run(job.workspace.file, job.build, job.folder.path, receipt, steps, accepted, unclaimed)


def _still_accepted(job: BuildJob, receipt: Receipt) -> dict[str, date]:
    """The log is read when a run begins, and an acceptance may be withdrawn before it ends."""
    if not (job.accepted and (at_the_start := job.accepted(receipt))):
        return {}
    from contextsafe.pipeline.review.ledger import Ledger
    from contextsafe.pipeline.review.log import ReviewLog

    accepted = Ledger.read(ReviewLog.of(job.workspace)).accepted_now(receipt)
    if accepted != at_the_start:
        from contextsafe.pipeline.review.reports import redraw_reports

        redraw_reports(job.workspace.file.parent)
    return accepted


def _raise_if_unfinished(job: Job, steps: Sequence[Any]) -> None:
    if job.errors:
        raise job.errors[0]
    if not all(step.finished() for step in steps):
        raise RuntimeError("a step did not finish")


def diff(pathway: Pathlike, before: str, after: str, *, lang: str = "en-US") -> Comparison:
    """Compare two builds' stored receipts. Neither is run again."""
    file = Path(pathway).absolute()
    old, new = BuildFolder.of(file, before), BuildFolder.of(file, after)
    earlier, later = old.receipt(), new.receipt()
    import_luigi()
    from contextsafe.tasks.diffing.task import Diff, DiffJob, RenderDiff

    store = Store(file.parent / CACHE_FOLDER)
    job = DiffJob(folder=new, store=store, lang=lang, before=earlier, after=later, builds=(before, after))
    steps = [Diff(job=job), RenderDiff(job=job)]
    with in_use(file.parent):
        run_here(steps)
    forget_tasks()
    comparison = new.path / f"diff-{before}"
    if not (old.still_has(earlier) and new.still_has(later)):
        for name in (DELTA, DELTA_PAGE):
            (comparison / name).unlink(missing_ok=True)
        raise Refusal("receipt_mismatch", str(comparison), "one of the builds was run again meanwhile", "Try again.")
    _raise_if_unfinished(job, steps)
    return Comparison(comparison, steps[0].document())
