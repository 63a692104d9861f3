"""HL7 v2 messages, in files, logs and engine exports."""
