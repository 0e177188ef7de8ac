"""Study in, Result out: one module or folder for each question."""
