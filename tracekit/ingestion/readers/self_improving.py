"""The readers of self-improving agents' logs and of their memory banks."""

from tracekit.ingestion.readers import ace, reasoningbank

BANKS = {bank.name: bank for bank in (ace.FORMAT, reasoningbank.FORMAT)}

READERS = tuple(bank.reader for bank in BANKS.values())
