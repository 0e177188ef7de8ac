"""A memory agent on a real open model, and the study that was recorded with it."""
