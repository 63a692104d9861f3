"""ContextSafe from Python. The commands are thin wrappers around these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from contextsafe.contracts.delta import Delta
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt, Verdict, verdict_of
from contextsafe.pipeline.launcher import Crew, forget_tasks, import_luigi, run_steps
from contextsafe.pipeline.upkeep.locks import in_use
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.files import write_atomically
from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.job import Job, Work
from contextsafe.tasks.engine.store import CACHE_FOLDER, Store
from contextsafe.tasks.engine.workspace import build_folder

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
        if self.accepted and all(each.finding_id in self.accepted for each in payload.divergence.findings):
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
    progress: Callable[[Job], Callable[[str, int], None]] | None = None,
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
                roots.append(_prepared(file, build, since, lang))
            except Refusal as refusal:
                errors.append(refusal)
        for root in roots if progress and workers == 1 else ():
            root.job.progress = progress and progress(root.job)
        try:
            _run_and_publish(roots, Crew(workers, scheduler_url))
            if errors:
                raise errors[0]
            return [_finished(root) for root in roots]
        finally:
            if roots:
                forget_tasks()


def _run_and_publish(roots: list[Any], crew: Crew) -> None:
    """The steps that finished are published even if another did not."""
    try:
        run_steps([step for root in roots for step in root.requires()], crew)
    finally:
        for root in roots:
            root.run()


def receipt_task(pathway: Pathlike, build: str, *, since: datetime | None = None, lang: str = "en-US") -> Any:
    """A luigi task for a workflow of your own to require. Its output is the build's receipt.json."""
    import_module("contextsafe.tasks.engine.step")  # This imports luigi plainly, so the workflow's own settings hold.
    return _prepared(Path(pathway).absolute(), build, since, lang)


def _prepared(file: Path, build: str, since: datetime | None, lang: str) -> Any:
    """Until a run ends well, its folder shows no receipt that the present inputs would not give."""
    folder = BuildFolder(build_folder(file, build))
    try:
        job = Job.prepare(file, build, since, lang, meanwhile=import_luigi)
    except BaseException:
        if file.is_file():
            folder.withdraw()
        raise
    from contextsafe.tasks.publishing.task import PublishBuild

    for key in folder.damaged_keys():
        job.store.forget(key)
    root = PublishBuild(job=job)
    if not root.shows_current_receipt():
        folder.withdraw()
    return root


def _finished(root: Any) -> Run:
    job: Job = root.job
    _raise_if_unfinished(job, root.is_finished())
    steps = {done.record.step: "ran" if done.ran else "reused" for done in root.finished()}
    receipt = next(step for step in root.steps() if step.name == "receipt").load(Receipt)
    review = job.workspace.review
    accepted = review.accepted_now(receipt) if review else {}
    unclaimed = job.workspace.unclaimed(job.build, (source for each in job.sources.values() for source in each))
    return Run(job.workspace.file, job.build, job.folder, receipt, steps, accepted, unclaimed)


def _raise_if_unfinished(work: Work, finished: bool) -> None:
    if not finished:
        raise work.errors[0] if work.errors else RuntimeError("a step did not finish")


def diff(pathway: Pathlike, before: str, after: str, *, lang: str = "en-US") -> Comparison:
    """Compare two builds' stored receipts. Neither is run again."""
    file = Path(pathway).absolute()
    old, new = (BuildFolder(build_folder(file, build)) for build in (before, after))
    earlier, later = old.receipt(), new.receipt()
    import_luigi()
    from contextsafe.tasks.diffing.task import Diff, RenderDiff, TwoReceipts

    store = Store(file.parent / CACHE_FOLDER)
    work = TwoReceipts(store=store, label="diff", lang=lang, before=earlier, after=later, builds=(before, after))
    with in_use(file.parent):
        run_steps([RenderDiff(job=work)], Crew())
        _raise_if_unfinished(work, RenderDiff(job=work).complete())
        delta = Diff(job=work).load(Delta)
        forget_tasks()
        folder = new.path / f"diff-{before}"
        with new.locked():
            for name, content in (each for done in work.done.values() for each in done.files.items()):
                write_atomically(folder / name, content)
    return Comparison(folder, delta)
