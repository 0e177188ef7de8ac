"""Walk a folder and parse each file with `json`. Given a second path, write the records to it as Parquet."""

import json
import os
import sys

records = []
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(f"{folder}/{name}", "rb") as stream:  # noqa: PTH123 (pathlib would slow the yardstick)
            records.append(json.load(stream))
if len(sys.argv) > 2:
    import polars as pl

    flat = [{key: value for key, value in one.items() if type(value) is not dict} for one in records]
    pl.DataFrame(flat).write_parquet(sys.argv[2])
print(len(records))
