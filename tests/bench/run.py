"""`make bench`, or `make bench ROWS="v2_shared rerun"`. It prints the table of docs/performance.md."""

import itertools
import json
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

import evidence
from evidence import BUILD, new_site, traffic, write
from other_commands import other_commands
from timing import CONTEXTSAFE, Timing, cold_run, once, peer, run, side_by_side

MB = 1_000_000
SIZE = int(os.environ.get("MEGABYTES", 100)) * MB
SAMPLE = 10  # A slow peer parses a tenth, and its time beyond start-up is scaled.


def row(work, ours: Timing, beside, theirs: Timing, *, faster=None, within=None, memory=None):
    if faster:
        ratio, target, met = (
            f"{theirs.seconds / ours.seconds:.1f}x faster",
            f"{faster}x faster",
            ours.seconds * faster <= theirs.seconds,
        )
    else:
        ratio, target, met = (
            f"{ours.seconds / theirs.seconds:.2f}x the time",
            f"within {within}x",
            ours.seconds <= theirs.seconds * within,
        )
    note = ""
    if memory:
        note, target, met = (
            f", {ours.megabytes:.0f} MB",
            f"{target}, under {memory} MB",
            met and ours.megabytes < memory,
        )
    cells = (
        work,
        f"{ours.seconds:.2f} s{note}",
        beside,
        f"{theirs.seconds:.2f} s",
        ratio,
        target,
        "yes" if met else "**no**",
    )
    print("| " + " | ".join(cells) + " |", flush=True)


def site_with(folder, boundary, name, make, share, cases=14):
    """A healthy site in which one boundary's evidence is the large file."""
    charts = new_site(folder, cases, skip_others=share < 1)
    shutil.rmtree(folder / "evidence" / BUILD / boundary)
    path = folder / "evidence" / BUILD / boundary / name
    write(path, make(charts))
    return path, charts


def log(size, share):
    return lambda charts: traffic(evidence.v2_templates(charts), size, share)


def ndjson(size, share):
    return lambda charts: traffic(evidence.ndjson_templates(charts), size, share)


def sampled_peer(name, folder, make, charts):
    write(folder / "sample", make(SIZE // SAMPLE)(charts))
    write(folder / "tiny", make(1)(charts))

    def measure():
        sample, start_up = peer(name, folder / "sample")(), peer(name, folder / "tiny")()
        return Timing(start_up.seconds + (sample.seconds - start_up.seconds) * SAMPLE, sample.megabytes)

    return measure


def v2_shared(folder):
    path, _ = site_with(folder, "lis_return", "engine.log", log(SIZE, 0.02), 0.02)
    ours, theirs = side_by_side(cold_run(folder), peer("hl7lw", path))
    row("v2 log, 2% ours", ours, "hl7lw, only parsing", theirs, faster=2)


def v2_ours(folder):
    _, charts = site_with(folder, "lis_return", "engine.log", log(SIZE, 1), 1)
    ours, theirs = side_by_side(
        cold_run(folder), sampled_peer("python_hl7", folder, lambda size: log(size, 1), charts), repeats=3
    )
    row("v2 log, all ours", ours, "python-hl7, only parsing (scaled)", theirs, faster=12)


def _fhir(folder, work, name, make, share, faster):
    _, charts = site_with(folder, "ehr", name, make, share)
    parser = sampled_peer("fhir_resources", folder, lambda size: ndjson(size, share), charts)
    ours, theirs = side_by_side(cold_run(folder), parser, repeats=3)
    row(work, ours, "fhir.resources, only parsing (scaled)", theirs, faster=faster)


def ndjson_shared(folder):
    _fhir(folder, "FHIR NDJSON, 2% ours", "export.ndjson", ndjson(SIZE, 0.02), 0.02, 12)


def ndjson_ours(folder):
    _fhir(folder, "FHIR NDJSON, all ours", "export.ndjson", ndjson(SIZE, 1), 1, 3)


def bundle_ours(folder):
    _fhir(folder, "One FHIR Bundle, all ours", "bundle.json", lambda charts: evidence.bundle(charts, SIZE, 1), 1, 3)


def csv_shared(folder):
    path, _ = site_with(folder, "lis_return", "results.csv", lambda charts: evidence.csv_file(charts, SIZE, 0.02), 0.02)
    ours, theirs = side_by_side(cold_run(folder), peer("dict_reader", path))
    row("CSV, 2% ours", ours, "a bare csv.DictReader loop", theirs, within=1.5)


def _split_site(folder, files):
    charts = new_site(folder, 50)
    for boundary, stage in zip(evidence.EMITTED, ("patients", "orders", "orders", "results"), strict=True):
        shutil.rmtree(folder / "evidence" / BUILD / boundary)
        messages = list(traffic(evidence.v2_templates(charts, stage), SIZE // 4, 1, seed=len(boundary)))
        each = -(-len(messages) // (files // 4))
        for number, start in enumerate(range(0, len(messages), each)):
            write(folder / "evidence" / BUILD / boundary / f"{number:04}.hl7", messages[start : start + each])
    return folder


def many_files(folder):
    many, few = _split_site(folder / "many", 2000), _split_site(folder / "few", 4)
    ours, theirs = side_by_side(cold_run(many), cold_run(few), repeats=3)
    row("50 cases in 2,000 files", ours, "the same bytes in 4 files", theirs, within=1.5)
    numbers = itertools.count()

    def one_file_differs():
        build = f"next{next(numbers)}"
        shutil.copytree(many / "evidence" / BUILD, many / "evidence" / build)
        with (many / "evidence" / build / "interface" / "0007.hl7").open("ab") as file:
            file.write(f"NTE|1||{build}\r".encode())
        return run(many, build)

    ours, theirs = side_by_side(one_file_differs, lambda: run(many))
    row("A new build in which 1 of 2,000 files differs", ours, "the unchanged rerun", theirs, within=1.5)


def rerun(folder):
    site_with(folder, "lis_return", "engine.log", log(SIZE, 0.02), 0.02)
    pathway = folder / "pathway.toml"
    pathway.write_text(pathway.read_text().replace('# mapping = "mappings/lis.json"', 'mapping = "lis.json"'))
    numbers = itertools.count()

    def after_an_edit():
        source = {"concept": "pronouns", "token": f"LOCAL-{next(numbers)}"}
        rows = [{"source": source, "target": {"concept": "pronouns", "value": "they/them"}}]
        (folder / "lis.json").write_text(json.dumps({"rows": rows}))
        return run(folder)

    after_an_edit()
    edited, unchanged, floor = side_by_side(
        after_an_edit, lambda: run(folder), peer("luigi_and_hash", folder / "evidence")
    )
    row("Unchanged rerun", unchanged, "`import luigi` and SHA-256 of the evidence", floor, within=2.5)
    row("Rerun after a mapping edit", edited, "the same", floor, within=2.5)


def demo(folder):
    once([CONTEXTSAFE, "demo", folder])
    shutil.copytree(folder / "evidence" / "2027.1", folder / "evidence" / BUILD)
    ours, theirs = side_by_side(cold_run(folder), peer("luigi_alone"))
    row("The demo's first build", ours, "`import luigi`", theirs, within=6)


def gigabyte(folder):
    def in_a_bundle(size, share):
        return lambda charts: evidence.bundle(charts, size, share)

    kinds = (("v2 log", "lis_return", "engine.log", log), ("Bundle", "ehr", "bundle.json", in_a_bundle))
    for (kind, boundary, name, make), share in itertools.product(kinds, (0.02, 1)):
        for site, size in (("large", SIZE * 10), ("small", SIZE)):
            site_with(folder / site, boundary, name, make(size, share), share)
        ours, theirs = side_by_side(cold_run(folder / "large"), cold_run(folder / "small"), repeats=1)
        work = f"1 GB {kind}, {'all' if share == 1 else '2%'} ours (one run)"
        row(work, ours, "100 MB", theirs, within=11, memory=250)
        shutil.rmtree(folder)


def many_cases(folder):
    for cases in (500, 50):
        new_site(folder / str(cases), cases)
    ours, theirs = side_by_side(cold_run(folder / "500"), cold_run(folder / "50"), repeats=3)
    row("500 cases", ours, "50 cases", theirs, within=11)


ROWS = (
    v2_shared,
    v2_ours,
    ndjson_shared,
    ndjson_ours,
    bundle_ours,
    csv_shared,
    many_files,
    rerun,
    demo,
    gigabyte,
    many_cases,
    other_commands,
)

if __name__ == "__main__":
    print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Time | Beside | Its time | Result | Target | Met |\n|---|---|---|---|---|---|---|")
    for measure in ROWS:
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                measure(Path(scratch) / "site")
