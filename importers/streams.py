"""Open an evidence file: check its hash as it is read, and unwrap gzip, zip and UTF-16."""

import codecs
import gzip
import hashlib
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from contextsafe.contracts.errors import Refusal, unreadable
from contextsafe.contracts.text import to_text

BLOCK_BYTES = 1 << 20
MAX_RECORD_BYTES = 64 << 20
MAX_ZIP_BYTES = 1 << 30
MAX_EXPANSION = 500
EXPANSION_ALWAYS_ALLOWED = 100 << 20
MAX_ARCHIVE_DEPTH = 3
_HEAD_BYTES = 64 << 10
# A thread that hashes waits for its turn twice a block, so its blocks are large.
_HASHED_AT_ONCE = 16 << 20

_LITTER = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\.git(keep|ignore)|(~\$|\._|\.~lock\.).*", re.IGNORECASE)
_ARCHIVE_ERRORS = (
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    NotImplementedError,
    UnicodeError,
)


class Source(NamedTuple):
    """`name` is what the user calls the file."""

    path: Path
    name: str
    sha256: str
    size: int

    @classmethod
    def at(cls, path: Path, name: str) -> "Source":
        try:
            with path.open("rb", buffering=0) as file:
                hashed, size = hashlib.sha256(), 0
                buffer = memoryview(bytearray(min(os.fstat(file.fileno()).st_size + 1, _HASHED_AT_ONCE)))
                while filled := file.readinto(buffer):
                    hashed.update(buffer[:filled])
                    size += filled
        except OSError as error:
            raise unreadable(name, error) from None
        return cls(path, name, hashed.hexdigest(), size)


def is_litter(name: str) -> bool:
    return bool(_LITTER.fullmatch(name))


def too_large(what: str) -> Refusal:
    cause = f"{what} is over the limit of {MAX_RECORD_BYTES >> 20} MB"
    return Refusal("record_too_large", "", cause, "Check that this is an export, and leave out large attachments.")


def unknown_format() -> Refusal:
    return Refusal(
        "unknown_format",
        "",
        "this is not HL7 v2, an engine export, FHIR, or a table with a patient identifier column",
        'Move it out of the evidence folder. If it is a table, name that column: fields = { patient_id = "..." }.',
    )


def unchecked(what: str) -> Refusal:
    cause = f"the file holds {what}, which cannot be checked for other patients"
    return Refusal("unchecked_content", "", cause, "Export without it.")


def cut_short(what: str, where: str = "") -> Refusal:
    return Refusal("truncated_source", where, f"the file is cut short: {what}", "Export or copy it again.")


def may_be_cut_short(record: str, where: str = "") -> Refusal:
    cause = f"the file may be cut short: its last {record} has no line end, and could have gone on"
    mend = "If the file is whole, end it with a line end. If not, export or copy it again."
    return Refusal("truncated_source", where, cause, mend)


class Stream:
    """Bytes that can be looked at, through `head`, before they are read."""

    def __init__(self, read: Callable[[int], bytes], *, is_whole: bool = False) -> None:
        self._read, self.is_whole = read, is_whole
        self.head = self._unread = read(_HEAD_BYTES)
        self.at_end = False

    @classmethod
    def of(cls, content: bytes) -> "Stream":
        """Content that its container gave whole."""
        return cls(io.BytesIO(content).read, is_whole=True)

    def read(self, size: int = BLOCK_BYTES) -> bytes:
        if not self._unread:
            return self._read(size)
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def whole(self, limit: int, refusal: Refusal) -> bytes:
        content = io.BytesIO()
        while data := self.read():
            content.write(data)
            if content.tell() > limit:
                raise refusal
        return content.getvalue()

    def blocks(self, cut: Callable[[bytes], int]) -> Iterator[bytes]:
        """Blocks of whole records. `cut` gives the end of the last whole one in what has been read."""
        rest = b""
        while data := self.read(max(BLOCK_BYTES, len(rest))):
            data = rest + data
            end = cut(data)
            rest = data[end:]
            if len(rest) > MAX_RECORD_BYTES:
                raise too_large("one record")
            if end:
                yield data[:end]
        self.at_end = True
        if rest:
            yield rest

    def text(self, after: bytes) -> Iterator[str]:
        """Blocks of text, each ending after one of these bytes, so that no character is cut in two."""
        return map(to_text, self.blocks(lambda data: max(map(data.rfind, after)) + 1))


@dataclass
class Part:
    """A file, or a member of an archive or export.

    `codec` is set where the bytes were recoded, so that what they say of their own encoding no longer holds.
    `members` are the archives' members that hold it, by number, because exports are often named after their patient.
    """

    source: Source
    pointer: str
    stream: Stream
    codec: str | None = None
    members: tuple[str, ...] = ()

    def reading(self) -> AbstractContextManager[None]:
        """Whatever goes wrong within is refused under this part's name."""
        return _refused_as(", ".join([self.source.name, *self.members]))

    def place(self, pointer: str) -> tuple[str, str]:
        """The hash of its file, and the whole pointer to one of its records."""
        joined = f"{self.pointer}/{pointer.lstrip('/')}".rstrip("/") if self.pointer else pointer
        return self.source.sha256, joined


@contextmanager
def _refused_as(name: str) -> Iterator[None]:
    try:
        yield
    except _ARCHIVE_ERRORS:
        raise _damaged().inside(name) from None
    except OSError as error:
        raise unreadable(name, error) from None
    except Refusal as refusal:
        raise refusal.inside(name) from None


def parts(source: Source, progress: Callable[[int], None] | None = None) -> Iterator[Part]:
    """A file, or each member of it. Read each within its `reading()`, and before asking for the next."""
    with _refused_as(source.name), source.path.open("rb") as file, ThreadPoolExecutor(1) as aside:
        whole = Part(source, "", Stream(_verified(file, source, aside, progress)))
        yield from _unwrap(whole, _Expansion(source.size), 0)


def _verified(
    file: Any, source: Source, aside: Executor, progress: Callable[[int], None] | None
) -> Callable[[int], bytes]:
    """The receipt must name the bytes that were judged, so a file that has changed is refused."""
    hashed = hashlib.sha256()
    hashing: list[Future[None]] = []

    def read(size: int) -> bytes:
        data: bytes = file.read(size)
        if hashing:
            hashing.pop().result()
        if len(data) == size >= BLOCK_BYTES:  # There is more to come, so this block is hashed while it is parsed.
            hashing.append(aside.submit(hashed.update, data))
        else:
            hashed.update(data)
        if progress:
            progress(len(data))
        if file.tell() > source.size or (len(data) < size and hashed.hexdigest() != source.sha256):
            cause = "the file changed while it was being read"
            raise Refusal("source_changed", "", cause, "Copy the log first, and use the copy as evidence.")
        return data

    return read


class _Expansion:
    def __init__(self, packed_size: int) -> None:
        self._left = max(EXPANSION_ALWAYS_ALLOWED, MAX_EXPANSION * packed_size)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            cause = f"the archive expands more than {MAX_EXPANSION} times"
            raise Refusal("archive_too_large", "", cause, "If that is right, unpack it first.")

    def metered(self, read: Callable[[int], bytes]) -> Callable[[int], bytes]:
        def metered_read(size: int) -> bytes:
            data = read(size)
            self.spend(len(data))
            return data

        return metered_read


def _unwrap(part: Part, expansion: _Expansion, depth: int) -> Iterator[Part]:
    if depth > MAX_ARCHIVE_DEPTH:
        raise Refusal("archive_too_deep", "", "archives are nested more than three deep", "Unpack it first.")
    packed: Any = part.stream
    if packed.head.startswith(b"\x1f\x8b"):
        part.stream = Stream(expansion.metered(gzip.GzipFile(fileobj=packed, mode="rb").read))
        yield from _unwrap(part, expansion, depth + 1)
    elif packed.head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield from _unzip(part, expansion, depth + 1)
    elif packed.head.startswith(b"ustar", 257):
        raise Refusal("unknown_format", "", "this is a tar archive", "Unpack it first, or use zip.")
    else:
        if packed.head.startswith(codecs.BOM_UTF8):
            part.codec = "utf-8"
        elif packed.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            part.stream, part.codec = Stream(codecs.EncodedFile(packed, "utf-8", "utf-16").read), "utf-8"
        yield part


def _damaged() -> Refusal:
    return Refusal("damaged_source", "", "the file is damaged or cut short", "Export or copy it again.")


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise Refusal("encrypted_source", "", "the archive has a password", "Unpack it first.")
    try:
        return archive.open(member)
    except (ValueError, OverflowError):  # Its offset points outside the archive.
        raise _damaged() from None


def _unzip(part: Part, expansion: _Expansion, depth: int) -> Iterator[Part]:
    content = part.stream.whole(MAX_ZIP_BYTES, Refusal("archive_too_large", "", "the zip is over 1 GB", "Unpack it."))
    archive = zipfile.ZipFile(io.BytesIO(content))
    expansion.spend(sum(member.file_size for member in archive.infolist()))
    if "xl/workbook.xml" in archive.namelist():
        part.stream = Stream.of(content)
        yield part
        return
    for number, member in enumerate(archive.infolist(), 1):
        if member.filename.endswith("/") or is_litter(member.filename.rpartition("/")[2]):
            continue
        name, pointer = f"member {number}", part.place(f"member[{number}]")[1]
        with _refused_as(name), open_member(archive, member) as file:
            inner = Part(part.source, pointer, Stream(file.read), members=(*part.members, name))
            yield from _unwrap(inner, expansion, depth)
