"""Reading data files, and storing models."""

from typing import TYPE_CHECKING, Any

import preflearn
from preflearn.io._answers import (
    ANONYMOUS as ANONYMOUS,
    WINNERS as WINNERS,
    judge_name as judge_name,
    read_answers as read_answers,
    write_answers as write_answers,
)
from preflearn.io._ballots import rank_columns as rank_columns, read_ballots as read_ballots
from preflearn.io._cells import (
    fold_spaces as fold_spaces,
    nested_text as nested_text,
    without_missing as without_missing,
)
from preflearn.io._comparisons import (
    NO_WINNER as NO_WINNER,
    Comparisons as Comparisons,
    comparison_sides as comparison_sides,
    read_comparisons as read_comparisons,
    read_margins as read_margins,
    read_outcomes as read_outcomes,
    read_pairs as read_pairs,
)
from preflearn.io._files import (
    FileError as FileError,
    PathLike as PathLike,
    UnsettledError as UnsettledError,
    read_text as read_text,
    refuse_url as refuse_url,
)
from preflearn.io._lists import (
    joined_by_flag as joined_by_flag,
    likely_mark as likely_mark,
    split_cells as split_cells,
    written_orderings as written_orderings,
)
from preflearn.io._locks import updating as updating
from preflearn.io._names import (
    as_written as as_written,
    listed as listed,
    name_key as name_key,
    warn_of_case as warn_of_case,
)
from preflearn.io._parquet import Piece as Piece, pieces_of as pieces_of
from preflearn.io._preflib import Rankings, read_preflib, write_preflib
from preflearn.io._reading import joined_table as joined_table, read_in_parts as read_in_parts, read_table as read_table
from preflearn.io._source import ReadOptions as ReadOptions, Source as Source
from preflearn.io._svmlight import MAX_LABELS as MAX_LABELS, SvmlightData, read_svmlight
from preflearn.io._svmlight_writer import write_svmlight
from preflearn.io._table import Table as Table
from preflearn.io._trec import format_trec_run as format_trec_run, read_qrels, read_trec_run, write_trec_run
from preflearn.io._writing import (
    as_csv as as_csv,
    replacing as replacing,
    write_bytes as write_bytes,
    write_table as write_table,
)

if TYPE_CHECKING:
    from preflearn.persistence import load, save

__all__ = [
    "Rankings",
    "SvmlightData",
    "load",
    "read_preflib",
    "read_qrels",
    "read_svmlight",
    "read_trec_run",
    "save",
    "write_preflib",
    "write_svmlight",
    "write_trec_run",
]


def __getattr__(name: str) -> Any:
    # These two are public here as well, though the model file lies above the data formats.
    if name in ("load", "save"):
        return getattr(preflearn, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
