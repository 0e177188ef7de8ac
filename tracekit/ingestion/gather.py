"""Stage many sources. This loop is the one place that decides where and in what order that happens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import PurePath

from tracekit.core.errors import InputError
from tracekit.core.notes import Note
from tracekit.core.wording import count, names
from tracekit.ingestion.find import Found
from tracekit.ingestion.parts import Part, Receipt
from tracekit.ingestion.source import Source
from tracekit.ingestion.stage import NotALog


@dataclass
class Gathered:
    """The sources that turned out to be logs."""

    receipts: list[Receipt] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)


def gather(found: Found, read: Callable[[Source], tuple[Receipt, list[Part]]]) -> Gathered:
    """Read every source. Files in folders that are not logs are passed over, unless nothing else is there."""
    gathered, passed_over = Gathered(), list(found.passed_over)
    refusals = []
    for source in found.sources:
        try:
            receipt, parts = read(source)
        except NotALog as refusal:
            if not source.found:
                raise
            refusals.append(refusal)
            passed_over.append(source.shown)
            if source.file.suffix in (".jsonl", ".ndjson") and not source.file.head.strip():
                message = f"{source.file.path.name} is empty: a run may be missing."
                gathered.notes.append(Note("empty_log", "warning", message, source.name))
        else:
            gathered.receipts.append(receipt)
            gathered.parts += parts
    listed = names(sorted(PurePath(name).name for name in passed_over), 5)
    if not gathered.receipts and not found.stores:
        if refusals:
            raise refusals[0]
        seen = f"only {listed}" if passed_over else "no files"
        raise InputError(f"There are no logs to read: found {seen}. Name a log file, or a folder of them.")
    if passed_over:
        message = f"Passed over {count(len(passed_over), 'file')} with no episodes or memories: {listed}."
        gathered.notes.append(Note("passed_over", "info", message))
    return gathered


def all_notes(receipts: Iterable[Receipt], *others: Iterable[Note]) -> tuple[Note, ...]:
    """Each note once, in an order that does not depend on that of the files."""
    notes = {note for receipt in receipts for note in receipt.notes}
    return tuple(sorted(notes.union(*others)))
