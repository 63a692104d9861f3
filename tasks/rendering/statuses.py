"""Each status has a word and a symbol, so that nothing depends on colour."""

from contextsafe.contracts.outcomes import Status
from contextsafe.tasks.rendering.language import N_

WORST_FIRST: tuple[Status, ...] = ("fail", "blocked", "indeterminate", "pass", "not_applicable")

# `echo` is a failure that came from an earlier boundary. `no_check` is where no rule was given.
MARKS = {
    "fail": ("✕", N_("fail")),
    "echo": ("↳", N_("fail, from upstream")),
    "blocked": ("⊘", N_("blocked")),
    "indeterminate": ("?", N_("indeterminate")),
    "warning": ("!", N_("warning")),
    "loosened": ("~", N_("loosened")),
    "regressed": ("✕", N_("regression")),
    "steady": ("=", N_("no regression")),
    "pass": ("✓", N_("pass")),
    "not_applicable": ("\N{EN DASH}", N_("not applicable")),
    "no_check": ("·", N_("no check")),
}
COLOURS = {"pass": "green", "fail": "red", "indeterminate": "yellow", "blocked": "yellow", "warning": "yellow"}
