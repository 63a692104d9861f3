from datetime import date
from pathlib import Path

import click

from contextsafe.contracts.case import Case
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.glossary import Glossary
from contextsafe.contracts.pathway import ReadSettings
from contextsafe.importers.formats import FORMATS
from contextsafe.importers.gate import Gate, Roster
from contextsafe.importers.intake import Intake
from contextsafe.importers.scan import read_boundary
from contextsafe.importers.streams import Source
from contextsafe.pipeline.console import Call
from contextsafe.pipeline.options import Command, checkpoint_option, date_option, output_option, path_option
from contextsafe.pipeline.outputs import deliver
from contextsafe.tasks.engine.documents import read_document, read_profile
from contextsafe.tasks.mapping.observe import observe


@click.command("import", cls=Command)
@path_option("--source", "The export to read.")
@path_option("--case", "The test patient to look for.")
@checkpoint_option
@click.option("--format", "format_", type=click.Choice(list(FORMATS)), help="Default: recognised by content.")
@path_option("--mapping", "A mapping profile.", required=False)
@click.option("--patient-id", metavar="ID", multiple=True, help="This identifier is the case's, whatever the name.")
@click.option("--other-patients", type=click.Choice(["refuse", "skip"]), default="refuse", show_default=True)
@click.option("--allow-production-flag", is_flag=True, help="Accept messages with P in MSH-11.")
@date_option("--as-of", "The day that decides whether a name has ended.")
@output_option
def command(
    source: Path,
    case: Path,
    boundary: str,
    format_: str | None,
    mapping: Path | None,
    patient_id: tuple[str, ...],
    other_patients: str,
    allow_production_flag: bool,
    as_of: date | None,
    output: Path | None,
) -> None:
    """Read every value that one file holds for one test patient, and print the observation set."""
    patient = read_document(case, Case)
    glossary = Glossary.of([patient], as_of=as_of or date.max)
    profile = read_profile(mapping, glossary) if mapping else None
    roster = Roster.of([patient], {})
    trusted = roster.trusted | dict.fromkeys(patient_id, patient.case_id)
    # The user vouches for these identifiers, so no name or birth date is held against them.
    vouched: dict[str, object] = {"family_names": {}, "birth_dates": {}} if patient_id else {}
    gate = Gate(
        roster.model_copy(update={"trusted": trusted, "known_ids": None, **vouched}),
        skip_others=other_patients == "skip",
    )
    settings = ReadSettings(format=format_, allow_production_flag=allow_production_flag)
    reading = read_boundary([Source.at(source, str(source))], Intake(boundary, settings, gate))
    if not reading.counts["records"] and not reading.counts.get("without_patient"):
        raise Refusal("no_records", str(source), "the file holds no record", "Check that it is the right export.")
    observed = observe(reading, profile, glossary)
    if profile and any(observation.unbound for observation in observed.observations):
        click.get_current_context().ensure_object(Call).warnings.add("mapping_token_unbound")
    deliver(observed.to_bytes(), output)
