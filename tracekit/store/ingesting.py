"""Bring a store up to date with some logs."""

import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tracekit.core.notes import Note
from tracekit.core.tables import TABLES
from tracekit.core.wording import count
from tracekit.ingestion.find import Found
from tracekit.ingestion.gather import all_notes, gather
from tracekit.ingestion.naming import natural
from tracekit.ingestion.options import ReadOptions
from tracekit.ingestion.parts import Part, Receipt, dropping
from tracekit.ingestion.settle import settle
from tracekit.ingestion.source import Source
from tracekit.ingestion.stage import blank_receipt, check_options_used, stage
from tracekit.store.commit import Scratch, check_target, commit, writing
from tracekit.store.manifest import Manifest, read_manifest, verify
from tracekit.store.opening import Snapshot, add_stores, check_options_apply

_MOST_LISTED = 20


@dataclass(frozen=True)
class SourceSummary:
    """What became of one source: it was added, replaced or unchanged."""

    source: str
    status: str
    format: str
    mapping: dict[str, str]
    rows: dict[str, int]


@dataclass(frozen=True)
class IngestSummary:
    """What an ingest did, or with `dry_run` would do. `rows` are those of the whole store after it."""

    store: str | None
    dry_run: bool
    sources: tuple[SourceSummary, ...]
    rows: dict[str, int]
    notes: tuple[Note, ...]

    def to_dict(self) -> dict[str, Any]:
        """The same, ready for JSON."""
        listed = {"sources": list(map(asdict, self.sources)), "notes": list(map(asdict, self.notes))}
        return asdict(self) | listed

    def __str__(self) -> str:
        lines = []
        for one in sorted(self.sources, key=lambda one: one.status == "unchanged")[:_MOST_LISTED]:
            mapping = "".join(f", {name}={path}" for name, path in one.mapping.items())
            lines.append(f"{one.status:<9} {one.source} ({one.format}{mapping}): {_counts(one.rows)}")
        if len(self.sources) > _MOST_LISTED:
            lines.append(f"... and {count(len(self.sources) - _MOST_LISTED, 'more source')}")
        tally = Counter(one.status for one in self.sources)
        done = ", ".join(f"{tally[status]:,} {status}" for status in ("added", "replaced", "unchanged"))
        holds = f"{self.store or 'A store'} {'would hold' if self.dry_run else 'holds'} {_counts(self.rows)}."
        lines.append(f"Sources: {done}. {holds}")
        return "\n".join([*lines, "Dry run: nothing was written."] if self.dry_run else lines)


def _counts(rows: dict[str, int]) -> str:
    nouns = {table: "memory event" if table == "memories" else table.removesuffix("s") for table in TABLES}
    return ", ".join(count(rows[table], nouns[table]) for table in TABLES if rows.get(table)) or "no rows"


def ingest(found: Found, store: Path | None, options: ReadOptions, *, dry_run: bool) -> IngestSummary:
    """A dry run does all the same reading and checking, in a temporary folder."""
    if store is not None and not dry_run:
        with writing(store.resolve()) as scratch:
            return _ingest(found, store, options, scratch, dry_run=False)
    if store is not None:
        check_target(store)
    with tempfile.TemporaryDirectory(prefix="tracekit-") as folder:
        return _ingest(found, store, options, Scratch(Path(folder)), dry_run=True)


def _replaced(held: list[Receipt], changed: list[Receipt]) -> tuple[list[Receipt], set[str]]:
    """The sources that give way, and the names of those that take their place."""
    # By file, not by name: a file that was once a source of its own may now be one of a group.
    by_file = {file: one.name for one in changed for file in one.files}
    known = {one.name for one in held}
    by_hash = {one.sha256: one.name for one in changed if one.name not in known}
    replaced, successors = [], set()
    for old in held:
        names = {by_file[file] for file in old.files if file in by_file}
        # The same bytes at a new path, and nothing at the old one: the log has moved.
        if not names and old.sha256 in by_hash and not Path(old.name).exists():
            names = {by_hash[old.sha256]}
        replaced += [old] if names else []
        successors |= names
    return replaced, successors


def _ingest(
    found: Found, store: Path | None, options: ReadOptions, scratch: Scratch, *, dry_run: bool
) -> IngestSummary:
    home = (store or scratch.folder).resolve()
    before = Snapshot(home, read_manifest(home) or Manifest())
    held = {receipt.name: receipt for receipt in before.manifest.sources}

    def read_if_changed(source: Source) -> tuple[Receipt, list[Part]]:
        # Hashed first: a log that grows while it is read then shows as changed the next time.
        wanted = blank_receipt(source, options)
        wanted.sha256 = source.sha256()
        if source.name in held and held[source.name].same_as(wanted):
            return held[source.name], []
        receipt, parts = stage(source, options, scratch)
        receipt.sha256 = wanted.sha256
        return receipt, parts

    read = gather(found, options, read_if_changed)
    check_options_used(read.receipts, options)
    others = [Snapshot.open(other) for other in found.stores]
    read.notes += check_options_apply(others, options, alone=not read.receipts)
    add_stores(read, others)
    same = [one for one in read.receipts if one.name in held and held[one.name].same_as(one)]
    unchanged = {one.name for one in same}
    changed = [one for one in read.receipts if one.name not in unchanged]
    replaced, successors = _replaced(list(held.values()), changed)
    rows, notes = Counter[str](), before.manifest.notes
    if changed:
        settled = settle(dropping(before.staged(), replaced) + dropping(read.parts, same))
        gone = {one.name for one in replaced}
        receipts = [one for one in held.values() if one.name not in gone] + changed
        receipts.sort(key=lambda one: natural(one.name))
        notes = settled.notes
        if dry_run:
            rows.update({name: t.select(pl.len()).collect().item() for name, t in settled.tables().items()})
        else:
            commit(home, scratch, before.manifest.commit + 1, receipts, settled)
    if not (changed and dry_run):
        after = Snapshot.open(home)
        verify(after.folder, after.manifest.files, content=False)
        for entry in after.manifest.files:
            rows[entry.table] += entry.rows
    shown = {source.name: source.shown for source in found.sources}
    status = dict.fromkeys(successors, "replaced") | dict.fromkeys(unchanged, "unchanged")
    sources = tuple(
        SourceSummary(
            shown.get(one.name, one.name), status.get(one.name, "added"), one.format, one.mapping, one.rows
        )
        for one in read.receipts
    )
    totals = {table: rows[table] for table in TABLES}
    name = None if store is None else str(store)
    return IngestSummary(name, dry_run, sources, totals, all_notes(read.receipts, read.notes, notes))
