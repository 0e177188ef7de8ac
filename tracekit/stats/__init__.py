"""Arrays in, numbers out. Knows nothing of agents or files."""
