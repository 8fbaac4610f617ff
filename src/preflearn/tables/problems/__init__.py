"""A file per task, and what several of them share."""
