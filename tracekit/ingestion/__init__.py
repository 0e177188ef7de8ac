"""Logs in, tables out.

`find` turns paths into sources. `stage` takes one source, by itself and a batch at a time, through its
reader, `mapping` and `normalise`, and gives parts of tables. `settle` then decides what no source can
decide alone: whose the memories are, what repeats mean, and the positions.
"""
