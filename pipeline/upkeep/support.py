"""A report to attach to a bug: counts, flags, versions and shapes."""

from collections import Counter
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from typing import get_args

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.pathway import Boundary
from contextsafe.contracts.upkeep import (
    BoundaryShape,
    BuildState,
    FileKind,
    FormatName,
    PathShape,
    PathwayShape,
    SupportBundle,
    WorkspaceShape,
)
from contextsafe.pipeline.upkeep.cleanup import amounts
from contextsafe.pipeline.upkeep.diagnostics import diagnose
from contextsafe.pipeline.upkeep.inventory import inventory
from contextsafe.tasks.engine.folder import MANIFEST, BuildFolder
from contextsafe.tasks.engine.store import code_digest
from contextsafe.tasks.engine.workspace import Workspace


def support_bundle(workspace: Path | None) -> SupportBundle:
    try:
        code = code_digest()
    except PackageNotFoundError:  # The diagnostics say which.
        code = None
    shape = None if workspace is None else _workspace_shape(workspace.resolve())
    return SupportBundle(diagnostics=diagnose(workspace), code_sha256=code, workspace=shape)


def _workspace_shape(folder: Path) -> WorkspaceShape:
    written = str(folder)
    return WorkspaceShape(
        path=PathShape(
            depth=len(folder.parents),
            length=len(written),
            has_spaces=" " in written,
            is_ascii=written.isascii(),
            is_network_share=written.startswith("\\\\"),
        ),
        pathway=_pathway_shape(folder / "pathway.toml"),
        builds=Counter(_build_state(manifest.parent) for manifest in folder.glob(f"builds/*/{MANIFEST}")),
        files=amounts(inventory(folder), get_args(FileKind)),
    )


def _pathway_shape(file: Path) -> PathwayShape | None:
    try:
        pathway = Workspace.open(file).pathway
    except Refusal:
        return None
    boundaries = tuple(map(_boundary_shape, pathway.boundaries.values()))
    return PathwayShape(listed_patients=len(pathway.patients), boundaries=boundaries)


def _boundary_shape(boundary: Boundary) -> BoundaryShape:
    return BoundaryShape(
        format=boundary.format if boundary.format in (None, *get_args(FormatName)) else "other",
        skips_other_patients=boundary.other_patients == "skip",
        allows_production_flag=boundary.allow_production_flag,
        has_mapping=boundary.mapping is not None,
        file_patterns=len(boundary.files),
        fields=len(boundary.fields),
        may_omit=len(boundary.may_omit),
        must_not_carry=len(boundary.must_not_carry),
    )


def _build_state(folder: Path) -> BuildState:
    try:
        return BuildFolder(folder).receipt().payload.verdict
    except Refusal as refusal:
        return "unfinished" if refusal.code == "no_receipt" else "damaged"
