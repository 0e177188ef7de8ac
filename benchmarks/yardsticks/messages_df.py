"""Inspect's own table of a log's messages. Prints the number of rows."""

import sys

from inspect_ai.analysis import messages_df

print(len(messages_df(sys.argv[1], quiet=True)))
