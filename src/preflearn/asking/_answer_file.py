"""The file of answers: a CSV that is replaced whole at each one, and that other commands read."""

import re
import unicodedata
from pathlib import Path

import polars as pl

from preflearn.io import FileError, Table, as_csv, name_key, read_table, read_text, write_bytes

ANONYMOUS = "anonymous"
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".tsv")


class AnswerFile:
    def __init__(self, path: Path) -> None:
        if not path.exists() and Path(path.name.lower().removesuffix(".gz")).suffix in _OTHER_FORMATS:
            raise FileError(path, "answers are kept as CSV. Choose a name that ends in .csv.")
        self.path = path
        self._version = self._content()

    def read(self, *headers: list[str]) -> Table | None:
        """Return the rows, which must have one of these headers, or None if nothing is answered yet."""
        if not self.path.exists():
            return None
        keys = [list(map(name_key, header)) for header in headers]
        text = read_text(self.path).decode().strip()
        if not text or [name_key(name.strip('"')) for name in text.split(",")] in keys:
            return None
        table = read_table([self.path])
        if [name_key(name.lstrip("'")) for name in table.columns] not in keys:
            raise FileError(self.path, f"these answers need the columns {', '.join(headers[-1])}. Name another file.")
        return table

    def write(self, rows: pl.DataFrame) -> None:
        """A kill at any moment leaves no half-written row."""
        if self._content() != self._version:
            raise FileError(
                self.path, "another program has changed this file, so nothing was written over it. Start ask again."
            )
        write_bytes(self.path, as_csv([rows]))
        self._version = self._content()

    def _content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.is_file() else None


def as_typed(cells: pl.Series) -> pl.Series:
    """Take off the apostrophe that keeps a spreadsheet from running a cell."""
    return cells.str.replace(r"^'(\s*[-=+@])", "$1")


def judge_name(typed: str) -> str:
    """Spell a name as it will be read back: without odd spaces, or the apostrophe that defuses a formula."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFC", typed)).strip().lstrip("' ")
