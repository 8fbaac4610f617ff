"""Which problem serves which task."""

import inspect

from preflearn import tables
from preflearn.tables._problem import Problem


def problems_by_task() -> dict[str, type[Problem]]:
    """Return every problem that this package exports, by the name of its task."""
    exported = (getattr(tables, name) for name in dir(tables))
    problems = [found for found in exported if inspect.isclass(found) and issubclass(found, Problem)]
    return {problem.task: problem for problem in problems if "task" in vars(problem)}
