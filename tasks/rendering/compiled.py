"""Compiled templates are kept in the user's temporary folder. They hold nothing from any pathway."""

from contextlib import suppress

import jinja2
from jinja2.bccache import Bucket, FileSystemBytecodeCache

from contextsafe.contracts.canonical import digest


class _Cache(FileSystemBytecodeCache):
    """A damaged entry or a full disk costs a compilation, and never the run."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # What a damaged pickle raises is not specified.
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def template_cache(options: object) -> jinja2.BytecodeCache | None:
    """Jinja notices a changed template, but not that it or its options changed, so those name the entry."""
    try:
        return _Cache(pattern=f"contextsafe-{digest([jinja2.__version__, options])[:16]}-%s.cache")
    except (OSError, RuntimeError):  # There is no folder that this user alone can write to.
        return None
