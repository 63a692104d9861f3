"""The whole sweep, on every core. It exits with 1 if anything is unexplained."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from sweep import false_alarms, false_passes
from sweep.formats import FORMATS, healthy
from sweep.harmless import listed, matches

HEALTHY_COMBINATIONS = 30
COMBINATIONS_PER_FAULT = 3


def _options():
    parser = argparse.ArgumentParser(prog="sweep", description=__doc__)
    parser.add_argument("--only", choices=("damages", "combinations"))
    parser.add_argument("--format", default="*", help=f"a pattern for: {', '.join(FORMATS)}")
    parser.add_argument("--place", default="*", help="a pattern, such as 'PID-5*'; implies --only damages")
    parser.add_argument("--case", default="*", help="a pattern, such as CTP-009; implies --only damages")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int)
    return parser.parse_args()


def _work(options, entries):
    """Each piece of work, as a function and its arguments."""
    formats = [format for format in FORMATS if matches(format, [options.format])]
    for format in formats if options.only != "combinations" else ():
        if FORMATS[format].share < 1:
            print(f"{format}: a seeded {FORMATS[format].share:.0%} of its damages", flush=True)
        for case_id in healthy(format):
            if matches(case_id, [options.case]):
                yield false_passes.sweep, format, case_id, entries, 1, [options.place], options.seed
    for format in formats if options.only != "damages" and options.place == options.case == "*" else ():
        if format in false_alarms.CHANGES:
            fault_ids = [false_alarms.HEALTHY] * HEALTHY_COMBINATIONS
            fault_ids += false_alarms.faults_in(format) * COMBINATIONS_PER_FAULT
            yield false_alarms.sweep, format, fault_ids, options.seed


def main():
    options, entries, tally = _options(), listed(), false_passes.Tally()
    with ProcessPoolExecutor(options.jobs) as pool:
        for future in [pool.submit(*work) for work in _work(options, entries)]:
            tally.add(future.result())
    if options.format == options.place == options.case == "*" and options.only != "combinations":
        false_passes.note_idle_entries(tally, entries)
    if not tally.counts:
        return "Nothing matches these options."
    counts = ", ".join(f"{count} {name}" for name, count in tally.counts.items())
    print(*tally.report(), f"{counts}; {len(tally.problems)} groups unexplained", sep="\n")
    return 1 if tally.problems else 0


if __name__ == "__main__":
    sys.exit(main())
