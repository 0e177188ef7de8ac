"""Unzip an .eval, parse each sample, and write its messages to Parquet. Prints the number of rows."""

import struct
import sys
import zipfile
from pathlib import Path

import orjson
import polars as pl
import zstandard

rows, unpacker = [], zstandard.ZstdDecompressor()
with Path(sys.argv[1]).open("rb") as stream:
    # zipfile lists zstd members, but cannot read them before Python 3.14.
    for member in zipfile.ZipFile(stream).infolist():
        if member.filename.startswith("samples/"):
            stream.seek(member.header_offset + 26)
            stream.seek(sum(struct.unpack("<HH", stream.read(4))), 1)
            sample = orjson.loads(unpacker.decompress(stream.read(member.compress_size), member.file_size))
            rows += [(sample["id"], message["role"], message["content"]) for message in sample["messages"]]
pl.DataFrame(rows, ["id", "role", "content"], orient="row").write_parquet(sys.argv[2])
print(len(rows))
