"""The progress bar is for terminals only."""

import io
import sys

from contextsafe.pipeline import api, progress
from support import BUILD


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_there_is_no_bar_without_a_terminal(monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())

    with progress.progress_bar() as listener:
        assert listener is None


def test_a_long_read_shows_a_bar_for_each_boundary(site, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "SHOWN_AFTER_BYTES", 1)
    monkeypatch.setenv("TERM", "xterm")

    with progress.progress_bar() as listener:
        api.run(site.pathway, BUILD, progress=listener)

    assert "Reading registration" in terminal.getvalue() and "Reading ehr, pass " in terminal.getvalue()
