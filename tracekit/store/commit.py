"""Write a commit beside the current one, then make it current in one step."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tracekit.core.errors import StoreError
from tracekit.core.tables import TABLES
from tracekit.ingestion.parts import Part, Receipt
from tracekit.ingestion.settle import Settled
from tracekit.store.manifest import INNER, MANIFEST, Entry, Manifest, commit_folder, is_store, sha256

_PUBLIC = (MANIFEST, *TABLES)


@dataclass(frozen=True)
class Scratch:
    """A sink that writes staged rows to a folder. It can be sent to any process that sees the folder."""

    folder: Path

    def __call__(self, table: str, sources: tuple[str, ...], rows: pl.DataFrame) -> Part:
        path = self.new_path()
        _write(rows, path)
        return Part(table, sources, rows.height, path)

    def new_path(self) -> Path:
        return self.folder / f"{uuid.uuid4().hex}.part"


def _write(rows: pl.DataFrame, path: Path) -> None:
    # A frame's chunks decide its row groups; fixing them makes the bytes the same on any machine.
    rows.rechunk().write_parquet(path, compression_level=1, row_group_size=1 << 17)


def check_target(store: Path) -> None:
    """Refuse to make a store of something that holds other things."""
    # In this order, because another ingest may make it a store between the two looks.
    if store.exists() and (not store.is_dir() or any(store.iterdir())) and not is_store(store):
        raise StoreError(f"{store} is not a store, and not an empty folder. Give --store a new folder.")


@contextmanager
def writing(store: Path) -> Iterator[Scratch]:
    """Wait for the store's lock. On leaving, all that was not committed is gone, a new store included."""
    from filelock import FileLock

    inner = store / INNER
    try:
        check_target(store)
        made = [folder for folder in (inner, store, *store.parents) if not folder.exists()]
        lock = FileLock(inner / "lock")
        # A first ingest that is refused takes its folder away, perhaps from under one that is waiting.
        while not lock.is_locked:
            inner.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError):
                lock.acquire()
        try:
            for leftover in inner.glob("scratch-*"):
                _remove(leftover)
            scratch = Scratch(inner / f"scratch-{uuid.uuid4().hex}")
            scratch.folder.mkdir()
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch.folder, ignore_errors=True)
        finally:
            if made and {path.name for path in inner.iterdir()} <= {"lock"}:
                with suppress(OSError):
                    (inner / "lock").unlink(missing_ok=True)
                    for folder in made:
                        folder.rmdir()
            lock.release()
    except (OSError, pl.exceptions.ComputeError) as error:
        why = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise StoreError(f"{store} cannot be written: {why}. Check the disk's space and rights.") from error


def commit(store: Path, scratch: Scratch, number: int, sources: list[Receipt], settled: Settled) -> None:
    """Call with the lock held."""
    draft = _Draft(scratch, Manifest(number, sources, notes=sorted(settled.notes)))
    draft.fill(settled)
    folder = commit_folder(store, number)
    _remove(folder)
    draft.folder.rename(folder)
    try:
        _sync(folder.parent)
        _publish(store, folder, scratch)
    except BaseException:
        if not (store / MANIFEST).exists() or (store / MANIFEST).read_text() != draft.manifest.to_json():
            _remove(folder)
        raise
    # The commit before stays for those who are reading it. Files that both hold are on disk once.
    for old in (store / INNER).iterdir():
        if old.name.isdigit() and int(old.name) < number - 1:
            shutil.rmtree(old, ignore_errors=True)


class _Draft:
    """A commit's folder, while it is being filled."""

    def __init__(self, scratch: Scratch, manifest: Manifest) -> None:
        self.scratch, self.manifest, self.folder = scratch, manifest, scratch.folder / "commit"
        self.counts = dict.fromkeys((*TABLES, "staged"), 0)

    def fill(self, settled: Settled) -> None:
        for name in self.counts:
            (self.folder / name).mkdir(parents=True)
        files, staged = self.manifest.files, self.manifest.staged
        for part in settled.parts:
            final = None if part.table == "claims" else settled.rewritten(part)
            logged = part if not part.without else self.written(part, part.scan())
            if part.table != "claims" and final is None:
                files.append(self.add(logged, part.table))
                staged.append(files[-1])
            else:
                staged.append(self.add(logged, "staged"))
                files += [] if final is None else [self.add(self.written(part, final), part.table)]
        files.append(self.add(self.scratch("runs", (), settled.runs), "runs"))
        for table, schema in settled.schemas.items():
            if not self.counts[table]:
                files.append(self.add(self.scratch(table, (), pl.DataFrame(schema=schema)), table))
        (self.folder / MANIFEST).write_text(self.manifest.to_json())
        for path in (MANIFEST, *self.counts, "."):
            _sync(self.folder / path)

    def written(self, part: Part, rows: pl.LazyFrame) -> Part:
        return self.scratch(part.table, part.sources, rows.collect())

    def add(self, part: Part, folder: str) -> Entry:
        if not isinstance(part.data, Path):
            return self.add(self.written(part, part.scan()), folder)
        digest = sha256(part.data)
        # With the hash in the name, whoever listed one commit's files cannot open another's by mistake.
        path = (
            f"{folder}/{self.counts[folder]:06}-{digest[:12]}.{'part' if folder == 'staged' else 'parquet'}"
        )
        self.counts[folder] += 1
        if part.data.is_relative_to(self.scratch.folder.parent):
            _link(part.data, self.folder / path)
        else:
            shutil.copyfile(part.data, self.folder / path)
        _sync(self.folder / path)
        return Entry(part.table, path, part.rows, part.data.stat().st_size, digest, list(part.sources))


def _publish(store: Path, folder: Path, scratch: Scratch) -> None:
    """Every public name leads through one link, so replacing that link changes them all at once."""
    current, link = store / INNER / "current", scratch.folder / "current"
    try:
        link.symlink_to(folder.name, target_is_directory=True)
    except (OSError, NotImplementedError):
        _publish_without_links(store, folder, scratch)
        return
    copied = any((store / name).exists() and not (store / name).is_symlink() for name in _PUBLIC)
    if not copied:
        _link_public_names(store, scratch)
    if not current.is_symlink():
        _remove(current)
    link.replace(current)
    _sync(current.parent)
    if copied:
        # A copy that followed the links has real files in their place. Its manifest goes first.
        _link_public_names(store, scratch)


def _link_public_names(store: Path, scratch: Scratch) -> None:
    for name in _PUBLIC:
        if not (store / name).is_symlink():
            link = scratch.folder / f"link-{name}"
            link.symlink_to(Path(INNER, "current", name), target_is_directory=name != MANIFEST)
            if (store / name).is_dir():
                (store / name).rename(scratch.folder / f"old-{name}")
            link.replace(store / name)
    _sync(store)


def _publish_without_links(store: Path, folder: Path, scratch: Scratch) -> None:
    """Replacing the manifest is the commit; the tables' folders follow, one by one."""
    for name in TABLES:
        shutil.copytree(folder / name, scratch.folder / name, copy_function=_link)
    shutil.copyfile(folder / MANIFEST, scratch.folder / MANIFEST)
    _sync(scratch.folder / MANIFEST)
    for name in _PUBLIC:
        if (store / name).is_dir():
            (store / name).rename(scratch.folder / f"old-{name}")
        (scratch.folder / name).replace(store / name)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)


def _sync(path: Path) -> None:
    """Get it onto the disk before anything points to it. Windows can do this only for a writable file."""
    if os.name == "nt" and path.is_dir():
        return
    handle = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
