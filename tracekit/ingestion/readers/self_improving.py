"""The readers of self-improving agents' logs and of their memory banks."""

from tracekit.ingestion.banks import BankFormat
from tracekit.ingestion.readers import (
    ace,
    awm,
    cheatsheet,
    clbench,
    letta,
    lucid,
    markdown,
    mem0,
    mem0_history,
    reasoningbank,
    reflexion,
)

# Notes come last: a playbook or a file of workflows may be Markdown too.
BANKS: dict[str, BankFormat] = {
    module.FORMAT.name: module.FORMAT
    for module in (ace, reasoningbank, awm, mem0, mem0_history, letta, markdown)
}

READERS = (
    clbench.READER,
    reflexion.TRIALS,
    reflexion.PROGRAMMING,
    cheatsheet.READER,
    lucid.READER,
    lucid.BANK,
    *(bank.reader for bank in BANKS.values()),
)
