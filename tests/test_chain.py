import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from contextsafe.contracts.base import Contract
from contextsafe.contracts.errors import Refusal
from contextsafe.pipeline.chain import Chain


class Note(Contract):
    number: int


@pytest.fixture
def chain(tmp_path):
    chain = Chain(tmp_path / "log.jsonl", Note)
    chain.extend([Note(number=number) for number in range(3)])
    return chain


def numbers(chain):
    return [entry.event.number for entry in chain.read()]


def test_an_append_leaves_the_earlier_bytes_as_they_were(chain):
    before = chain.path.read_bytes()

    assert chain.extend([Note(number=3)]) == chain.read()
    assert chain.path.read_bytes().startswith(before)
    assert numbers(chain) == [0, 1, 2, 3]


@pytest.mark.parametrize("replacement", [b"", b" ", b"\r", b"\n"])
def test_any_byte_that_is_lost_or_becomes_white_space_is_detected(chain, replacement):
    whole = chain.path.read_bytes()
    for index in range(len(whole)):
        if whole[index : index + 1] != replacement:
            chain.path.write_bytes(whole[:index] + replacement + whole[index + 1 :])
            with pytest.raises(Refusal, match="line"):
                chain.read()


@pytest.mark.parametrize("order", [(1, 2), (0, 2), (0, 2, 1), (0, 1, 1, 2)])
def test_lines_that_are_removed_moved_or_repeated_stop_an_append(chain, order):
    lines = chain.path.read_bytes().splitlines(keepends=True)
    chain.path.write_bytes(damaged := b"".join(lines[index] for index in order))

    with pytest.raises(Refusal):
        chain.extend([Note(number=3)])
    assert chain.path.read_bytes() == damaged


def test_changed_line_ends_are_named_as_the_cause(chain):
    chain.path.write_bytes(chain.path.read_bytes().replace(b"\n", b"\r\n"))

    with pytest.raises(Refusal, match="CRLF"):
        chain.read()


def test_writers_at_once_each_see_all_before_them(chain):
    seen = []
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(lambda n: chain.extend([Note(number=n)], lambda entries: seen.append(len(entries))), range(3, 27))
        )

    assert sorted(numbers(chain)) == list(range(27))
    assert seen == list(range(3, 27))


def test_a_crash_in_mid_append_leaves_a_log_that_can_go_on(chain, monkeypatch):
    def crash(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", crash)
        chain.extend([Note(number=99)])
    chain.extend([Note(number=3)])

    assert numbers(chain) == [0, 1, 2, 3]


@pytest.mark.skipif(os.name != "posix", reason="modes and links")
def test_a_log_is_private_until_shared_and_a_link_to_it_stays_a_link(chain, tmp_path):
    assert chain.path.stat().st_mode & 0o777 == 0o600
    chain.path.chmod(0o660)
    (link := tmp_path / "link.jsonl").symlink_to(chain.path)

    Chain(link, Note).extend([Note(number=3)])

    assert link.is_symlink() and numbers(chain) == [0, 1, 2, 3]
    assert chain.path.stat().st_mode & 0o777 == 0o660
