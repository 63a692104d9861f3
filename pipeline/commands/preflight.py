from pathlib import Path

import click

from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.plan import Plan
from contextsafe.importers.formats import FORMATS
from contextsafe.importers.streams import Source
from contextsafe.pipeline.evidence.preflight import ENVELOPE_MEDIA_TYPE, planned_intake, preflight
from contextsafe.pipeline.jobs import plan_of
from contextsafe.pipeline.options import PATH, Command, checkpoint_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.engine.documents import read_document
from contextsafe.tasks.engine.workspace import Workspace


@click.command("preflight", cls=Command)
@click.argument("pathway", type=PATH, required=False)
@path_option("--source", "The file to check.")
@checkpoint_option
@path_option("--plan", "A plan, in place of PATHWAY.", required=False)
@click.option("--case-token", metavar="TOKEN", help="With --plan: the one patient that the file may hold.")
@click.option("--source-type", metavar="FORMAT", help="With --plan: canonical_json, or a format of `import`.")
@click.option("--media-type", metavar="TYPE", help=f"With --plan: {ENVELOPE_MEDIA_TYPE} for canonical_json.")
@output_option
def command(
    pathway: Path | None,
    source: Path,
    boundary: str,
    plan: Path | None,
    case_token: str | None,
    source_type: str | None,
    media_type: str | None,
    output: Path | None,
) -> None:
    """Say whether a file would be accepted as evidence. Nothing of it is copied or kept.

    Example: contextsafe evidence preflight pathway.toml --source export.hl7 --checkpoint interface
    """
    scope: Plan | None
    if plan and not pathway:
        scope = read_document(plan, Plan)
        intake = planned_intake(scope, boundary, case_token, _format(source_type, media_type))
    elif pathway and not (plan or case_token or source_type or media_type):
        workspace = Workspace.open(pathway)
        workspace.check_boundary(boundary, "--checkpoint")
        compiled = plan_of(workspace)
        scope, intake = compiled.plan if compiled else None, workspace.intake(boundary)
    else:
        raise click.UsageError("give PATHWAY, or else --plan and the options that go with it")
    deliver(preflight(Source.at(source, str(source)), intake, scope).to_bytes(), output)


def _format(source_type: str | None, media_type: str | None) -> str | None:
    name = source_type.replace("_", "-") if source_type else None
    if name not in (None, *FORMATS):
        mend = f"Use one of {', '.join(FORMATS)}."
        raise Refusal("unsupported_source_type", "--source-type", "this is no format that can be read", mend)
    if media_type and (media_type == ENVELOPE_MEDIA_TYPE) != (name in (None, "canonical-json")):
        cause = f"canonical_json and {ENVELOPE_MEDIA_TYPE} go together"
        raise Refusal("unsupported_media_type", "--media-type", cause, "Correct it, or leave it out.")
    return "canonical-json" if media_type == ENVELOPE_MEDIA_TYPE else name
