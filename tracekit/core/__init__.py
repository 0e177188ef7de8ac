"""Table schemas, the Result type and errors. Imports nothing else of ours."""
