"""A build's folder: its visible files, its manifest, and the receipts that it has had before."""

import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson
from filelock import FileLock
from pydantic import ValidationError

from contextsafe.contracts.build import Manifest
from contextsafe.contracts.canonical import digest, sha256
from contextsafe.contracts.documents import Model
from contextsafe.contracts.errors import Refusal
from contextsafe.contracts.receipt import Receipt
from contextsafe.tasks.engine.documents import read_receipt
from contextsafe.tasks.engine.files import (
    make_folder,
    read_if_there,
    replace_file,
    sync_folder,
    unwritable,
    write_atomically,
)
from contextsafe.tasks.engine.locks import locks_folder
from contextsafe.tasks.engine.owners import owner
from contextsafe.tasks.engine.workspace import Workspace, build_folder

RECEIPT, MANIFEST, SUMS = "receipt.json", "manifest.json", "SHA256SUMS"
DELTA, DELTA_PAGE = "delta.json", "delta.html"
FINDINGS_FILES = ("findings.html", "findings.csv", "junit.xml")
SIGNATURES = ".dsse.json"
_CURRENT_SIGNATURES = f"receipt{SIGNATURES}"

# Whatever tells a reader how the build went. None of these may outlive its receipt.
_VERDICT_FILES = (SUMS, "junit.xml", "findings.html", "findings.csv", "receipt.html")


class BuildFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, pathway_file: Path, build: str) -> "BuildFolder":
        """This pathway's build. One that belongs to another pathway in the same folder is refused."""
        folder = cls(build_folder(pathway_file, build))
        if other := folder.other_owner(pathway_file):
            Workspace.open(pathway_file)  # A mistyped or broken file is refused as that.
            cause = f"this build belongs to {other.name}, and two pathways in one folder would overwrite each other"
            mend = f"Give each pathway a folder of its own. If {other.name} is only an old copy, move it away."
            raise Refusal("shared_folder", str(folder.path), cause, mend)
        return folder

    def owner(self) -> Path | None:
        manifest = self.manifest()
        return owner(self.path.parent.parent, manifest.pathway_file if manifest else None, self.path / RECEIPT)

    def other_owner(self, pathway_file: Path) -> Path | None:
        """The pathway file that this build belongs to, if there is one and it is not this one."""
        file = self.owner()
        return None if file and pathway_file.exists() and pathway_file.samefile(file) else file

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Two runs of one label may work at once, but they change the folder in turn."""
        locks = locks_folder(self.path.parent.parent)
        make_folder(locks)
        try:
            with FileLock(locks / self.path.name.lower(), mode=0o600):
                yield
        except OSError as error:
            raise unwritable(Path(error.filename or self.path), error) from None

    def manifest(self) -> Manifest | None:
        try:
            return Manifest.model_validate_json(read_if_there(self.path / MANIFEST) or b"")
        except ValidationError:
            return None

    def receipt(self) -> Receipt:
        if not (self.path / RECEIPT).exists():
            cause = "this build has no current receipt: it was never run, or its last run did not finish"
            raise Refusal("no_receipt", str(self.path), cause, f"Run it with --build {self.path.name}.")
        return read_receipt(self.path / RECEIPT)

    def still_has(self, receipt: Receipt) -> bool:
        """Whether this is the current receipt, once any run that is withdrawing it has done so."""
        with self.locked():
            return _name_of(read_if_there(self.path / RECEIPT) or b"") == receipt.payload_sha256

    def damaged_keys(self) -> list[str]:
        """The steps whose visible files are no longer what the last run wrote."""
        manifest = self.manifest()
        return [
            step.key
            for step in (manifest.steps if manifest else ())
            for name, sha in step.outputs.items()
            if (content := read_if_there(self.path / name)) is not None and sha256(content) != sha
        ]

    def shows(self, files: dict[str, bytes]) -> bool:
        return all(read_if_there(self.path / name) == content for name, content in files.items())

    def load(self, name: str, model: type[Model]) -> Model:
        """One of the run's documents, refused unless it has the hash that the manifest gives it."""
        manifest, content = self.manifest(), read_if_there(self.path / name)
        if content is None or manifest is None or sha256(content) != manifest.hashes.get(name):
            cause = "this file is missing, or is not the one that the run wrote"
            raise Refusal("artifact_changed", str(self.path / name), cause, "Run the build again.")
        return model.model_validate_json(content)

    def withdraw(self) -> None:
        """Move the receipt to the history, and delete whatever tells its verdict."""
        if self.path.is_dir():
            with self.locked():
                self._retire_receipt()

    def show(self, files: dict[str, bytes]) -> None:
        """Put these files in the folder, beside the others."""
        if not self.shows(files):
            with self.locked():
                self._write(files)

    def publish(self, files: dict[str, bytes]) -> None:
        """Make the folder show these files, and no others of an earlier run."""
        with self.locked():
            earlier = self.manifest()
            if RECEIPT not in files:
                self._retire_receipt()
            for name in earlier.hashes.keys() - files.keys() if earlier else ():
                if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                    (self.path / name).unlink(missing_ok=True)
            self._write(files)

    def _write(self, files: dict[str, bytes]) -> None:
        """The receipt comes after all that it stands for. One that was signed before gets its signatures back."""
        if RECEIPT in files and not self.shows({RECEIPT: files[RECEIPT]}):
            self._retire_receipt()
        last = (RECEIPT, *reversed(_VERDICT_FILES))
        for name in sorted(files, key=lambda name: last.index(name) if name in last else -1):
            if not self.shows({name: files[name]}):
                write_atomically(self.path / name, files[name])
        was_signed = RECEIPT in files and any(self.path.glob(f"history/*{SIGNATURES}"))
        if was_signed and not (self.path / _CURRENT_SIGNATURES).exists():
            self._move(self._history(_name_of(files[RECEIPT]), SIGNATURES), self.path / _CURRENT_SIGNATURES)

    def _history(self, name: str, suffix: str) -> Path:
        return self.path / "history" / f"{name}{suffix}"

    def _retire_receipt(self) -> None:
        """Windows cannot delete a report that is open in Excel. That is an error, but all the rest still goes."""
        reports = [self.path / name for name in _VERDICT_FILES]
        reports += [folder / name for folder in self._comparisons() for name in (DELTA, DELTA_PAGE)]
        stuck = []
        for path in filter(os.path.lexists, reports):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                stuck.append(error)
        receipt = read_if_there(self.path / RECEIPT)
        self._retire_signatures(receipt)
        if receipt is not None:
            self._move(self.path / RECEIPT, self._history(_name_of(receipt), ".json"))
        if (manifest := self.manifest()) and manifest.complete:
            write_atomically(self.path / MANIFEST, manifest.model_copy(update={"complete": False}).to_bytes())
        if stuck:
            raise stuck[0]

    def _comparisons(self) -> list[Path]:
        """A comparison lies in the later build's folder, but it speaks of the earlier one's receipt too."""
        as_the_earlier = [build / f"diff-{self.path.name}" for build in self.path.parent.glob("*/")]
        return [*self.path.glob("diff-*/"), *as_the_earlier]

    def _retire_signatures(self, receipt: bytes | None) -> None:
        """They are filed under the receipt that they sign, so they come back with it though it was damaged."""
        if (signatures := read_if_there(self.path / _CURRENT_SIGNATURES)) is None:
            return
        name = _signed_in(signatures) or _name_of(receipt or signatures)
        target = self._history(name, SIGNATURES)
        if (earlier := read_if_there(target)) not in (None, signatures):
            self._move(target, self._history(f"{name}-{sha256(earlier or b'')[:8]}", SIGNATURES))
        self._move(self.path / _CURRENT_SIGNATURES, target)

    @staticmethod
    def _move(source: Path, target: Path) -> None:
        if source.exists():
            make_folder(target.parent)
            replace_file(source, target)
            sync_folder(target.parent)
            sync_folder(source.parent)


def _name_of(receipt: bytes) -> str:
    """A receipt that is not whole goes by its own hash, so that it cannot take a whole one's place."""
    with suppress(ValueError, KeyError, TypeError):
        document = orjson.loads(receipt)
        if (name := digest(document["payload"])) == document["payload_sha256"]:
            return name
    return f"damaged-{sha256(receipt)}"


def _signed_in(signatures: bytes) -> str | None:
    from contextsafe.contracts.signatures import DsseEnvelope, Statement

    try:
        statement = b64decode(DsseEnvelope.model_validate_json(signatures).payload)
        return Statement.model_validate_json(statement).predicate.payload_sha256
    except ValueError:
        return None


def checksums(manifest: Manifest, written: bytes) -> bytes:
    """SHA256SUMS, for a manifest that was written as these bytes."""
    hashes = manifest.hashes | {MANIFEST: sha256(written)}
    return "".join(f"{sha}  {name}\n" for name, sha in sorted(hashes.items())).encode()
