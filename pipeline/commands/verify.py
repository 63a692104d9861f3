from dataclasses import asdict
from pathlib import Path

import click

from contextsafe.contracts.canonical import readable_json
from contextsafe.pipeline.console import GATE_FAILED, say, say_bytes
from contextsafe.pipeline.options import Command, build_option, pathway_argument
from contextsafe.pipeline.verification.verify import Verification, verify


@click.command("verify", cls=Command)
@pathway_argument
@build_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(pathway: Path, build: str, as_json: bool) -> int:
    """Rehash a build's evidence and files, and work its receipt out again without the cache. Nothing is written.

    Exits 0 only if all agree. Example: contextsafe verify pathway.toml --build 2027.1
    """
    found = verify(pathway, build)
    if as_json:
        report = {
            "build": build,
            "verified": found.agrees,
            "recomputed": found.recomputed,
            "same_code": found.same_code,
            "payload_sha256": found.receipt.payload_sha256 if found.receipt else None,
            "differences": [asdict(difference) for difference in found.differences],
        }
        say_bytes(readable_json(report))
    else:
        _summarise(build, found)
    return 0 if found.agrees else GATE_FAILED


def _summarise(build: str, found: Verification) -> None:
    if found.agrees and found.receipt:
        say(f"Build {build}: VERIFIED ({found.exports} exports, {found.artifacts} artifacts)", "green", bold=True)
        again = "this same receipt" if found.same_code else "the same outcomes as this receipt"
        say(f"The evidence gives {again} again: {found.receipt.payload_sha256}")
        say(f"The receipt's verdict is {found.receipt.payload.verdict.upper()}.")
    else:
        say(f"Build {build}: NOT VERIFIED", "red", bold=True)
    for difference in found.differences:
        say(f"  {difference.where}: {difference.what}")
    if not found.recomputed:
        say("The receipt could not be worked out again.")
    if not found.same_code:
        say("Another version of ContextSafe or a library made the run, so its reports and readings were only rehashed.")
