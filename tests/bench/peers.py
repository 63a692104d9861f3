"""What other tools take to do no more than parse a file: `python peers.py NAME FILE...`."""

# ruff: noqa: PTH123 - a peer should not pay for importing pathlib

import sys


def _messages(path):
    with open(path, encoding="utf-8", newline="") as file:
        return ["MSH|" + rest for rest in file.read().split("MSH|")[1:]]


def hl7lw(path):
    from hl7lw import Hl7Parser

    parser = Hl7Parser()
    for message in _messages(path):
        parser.parse_message(message)


def python_hl7(path):
    import hl7

    for message in _messages(path):
        hl7.parse(message)


def fhir_resources(path):
    import json

    from fhir.resources.R4B import get_fhir_model_class

    with open(path, "rb") as file:
        for resource in map(json.loads, file):
            get_fhir_model_class(resource["resourceType"]).model_validate(resource)


def dict_reader(path):
    import csv

    with open(path, encoding="utf-8", newline="") as file:
        for _ in csv.DictReader(file):
            pass


def luigi_and_hash(folder):
    import hashlib
    import os

    import luigi  # noqa: F401

    for parent, _, names in os.walk(folder):
        for name in names:
            with open(f"{parent}/{name}", "rb") as file:
                hashlib.file_digest(file, "sha256")


def luigi_alone():
    import luigi  # noqa: F401


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
