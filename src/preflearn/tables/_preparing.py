"""From a table as it was read to the problem and the rows that training takes."""

from typing import Any

from preflearn.io import Table
from preflearn.tables._encoding import ignoring
from preflearn.tables._features import Features
from preflearn.tables._problem import Problem
from preflearn.tables.problems._clicks import suited_to


def prepared(given: Problem, table: Table, features: Features) -> tuple[Any, Table]:
    """Return the problem with a column for each role, and the rows that it can use."""
    table = ignoring(table, features)
    problem = suited_to(given, table, features).resolved(table, features)
    return problem, problem.usable_rows(table, features)
