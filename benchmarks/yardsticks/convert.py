"""JSON Lines to Parquet, with nothing checked."""

import sys

import polars as pl

pl.scan_ndjson(sys.argv[1]).sink_parquet(sys.argv[2])
