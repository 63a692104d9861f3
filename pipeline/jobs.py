"""Make the job of one build: the workspace, and what sign-off adds to it."""

from datetime import datetime
from typing import TYPE_CHECKING

from contextsafe.tasks.engine.folder import BuildFolder
from contextsafe.tasks.engine.job import BuildJob
from contextsafe.tasks.engine.pack_folder import APPROVALS
from contextsafe.tasks.engine.workspace import Workspace

if TYPE_CHECKING:
    from contextsafe.contracts.plan import CompiledPlan

# Most runs have no plan or approvals, so these import their code only where there is one.


def build_job(workspace: Workspace, build: str, since: datetime | None = None) -> BuildJob:
    """A job that keeps nothing, until it is given a store. A pack or plan that cannot be used is refused here."""
    return BuildJob(
        folder=BuildFolder.of(workspace.file, build),
        workspace=workspace,
        build=build,
        since=since,
        plan=plan_of(workspace),
        pack_is_approved=_is_approved(workspace),
    )


def plan_of(workspace: Workspace) -> "CompiledPlan | None":
    pathway = workspace.pathway
    if not (pathway.plan and pathway.engagement):
        return None
    from contextsafe.tasks.plan.packs import describe_folder
    from contextsafe.tasks.plan.plans import compile_plan

    pack = describe_folder(workspace.path(pathway.pack), workspace.pack)
    plan, engagement = workspace.path(pathway.plan), workspace.path(pathway.engagement)
    return compile_plan(plan, engagement, pack, pathway.as_of, list(pathway.boundaries))


def _is_approved(workspace: Workspace) -> bool:
    folder = workspace.path(workspace.pathway.pack)
    if not (folder / APPROVALS).exists():
        return False
    from contextsafe.tasks.plan.packs import describe_folder, objections

    return not any(objections(describe_folder(folder, workspace.pack), workspace.pathway.as_of))
