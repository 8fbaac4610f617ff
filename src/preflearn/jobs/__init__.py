"""What the command line's tasks mean: which columns say what, and which results come out.

A job connects tables to an estimator. Nothing here is public.
"""

__all__: list[str] = []
