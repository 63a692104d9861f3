"""FHIR resources, in JSON, NDJSON and XML."""

from contextsafe.contracts.traits import EVERY_CONCEPT, Traits

TRAITS = Traits(family="fhir", room=EVERY_CONCEPT, result_needs_status=True, stands_for_x={"Patient.gender": "other"})
