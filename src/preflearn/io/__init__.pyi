from ._aligned import aligned as aligned, printable as printable
from ._ballots import (
    BEST as BEST,
    WORST as WORST,
    has_best_and_worst as has_best_and_worst,
    read_ballots as read_ballots,
    shown_columns as shown_columns,
)
from ._cells import MISSING_WORDS as MISSING_WORDS, nested_text as nested_text, without_missing as without_missing
from ._comparisons import Comparisons as Comparisons, Contest as Contest, read_pairs as read_pairs
from ._data import Data as Data, as_table as as_table, paths_of as paths_of, stacked_tables as stacked_tables
from ._far_codes import question_far_codes as question_far_codes
from ._files import (
    FileError as FileError,
    PathLike as PathLike,
    UnsettledError as UnsettledError,
    read_text as read_text,
    refuse_url as refuse_url,
)
from ._finishes import Finishes as Finishes, read_places as read_places, read_points as read_points
from ._frames import to_pandas as to_pandas
from ._items import (
    item_id_column as item_id_column,
    item_ids as item_ids,
    item_pairs as item_pairs,
    question_row_numbers as question_row_numbers,
)
from ._lists import likely_mark as likely_mark, split_cells as split_cells, written_orderings as written_orderings
from ._locks import updating as updating
from ._long_rankings import long_columns as long_columns
from ._names import (
    as_written as as_written,
    column_key as column_key,
    listed as listed,
    name_key as name_key,
    telling_columns as telling_columns,
    warn_of_case as warn_of_case,
    words_of as words_of,
)
from ._options import OF_SOME_TASKS as OF_SOME_TASKS, Reading as Reading
from ._parquet import Piece as Piece, pieces_of as pieces_of
from ._preflib import Rankings as Rankings, read_preflib as read_preflib, write_preflib as write_preflib
from ._ranks import rank_columns as rank_columns
from ._read_as import Roles as Roles, read_as as read_as
from ._reading import joined_table as joined_table, read_in_parts as read_in_parts, read_table as read_table
from ._roles import (
    LEAST_TIMESTAMP as LEAST_TIMESTAMP,
    PERSON as PERSON,
    TIME_WORDS as TIME_WORDS,
    WEIGHT as WEIGHT,
    Role as Role,
    as_cells as as_cells,
    as_ids as as_ids,
    as_numbers as as_numbers,
    first_rows as first_rows,
    is_id_by_name as is_id_by_name,
    is_time_by_name as is_time_by_name,
)
from ._sides import (
    Sides as Sides,
    find_sides as find_sides,
    is_prose as is_prose,
    named_outcome as named_outcome,
    require_sides as require_sides,
)
from ._source import Source as Source
from ._svmlight import MAX_LABELS as MAX_LABELS, SvmlightData as SvmlightData, read_svmlight as read_svmlight
from ._svmlight_writer import write_svmlight as write_svmlight
from ._table import Table as Table
from ._trec import (
    format_trec_run as format_trec_run,
    read_qrels as read_qrels,
    read_trec_run as read_trec_run,
    write_trec_run as write_trec_run,
)
from ._writing import (
    as_csv as as_csv,
    check_table_name as check_table_name,
    replacing as replacing,
    write_bytes as write_bytes,
    write_table as write_table,
)
