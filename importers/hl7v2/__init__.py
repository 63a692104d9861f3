"""HL7 v2 messages, in files, logs and engine exports."""

from contextsafe.contracts.traits import EVERY_CONCEPT, Traits

TRAITS = Traits(family="hl7v2", is_update=True, room=EVERY_CONCEPT, result_needs_status=True)
