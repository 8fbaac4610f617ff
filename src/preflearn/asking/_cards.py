"""What a judge sees of each item."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from preflearn.io import FileError, Table

PICTURE_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
}


class Cards:
    """Each item's fields and picture. Pictures are known by row, so no request ever names a path."""

    def __init__(self, items: Table, picture_column: str | None, hidden: Sequence[str]) -> None:
        self.pictures = [] if picture_column is None else _pictures(items, picture_column)
        left_out = {picture_column, *items.expand(*hidden)}
        self._fields = {name: items.text(name).to_list() for name in items.columns if name not in left_out}
        if not self._fields and not self.pictures:
            raise FileError(items.path, "`ignore` hides every column, so a judge would see nothing. Keep one.")

    def card(self, row: int) -> dict[str, Any]:
        fields = [(name, cells[row] or "") for name, cells in self._fields.items()]
        return {"fields": fields, "picture": self.picture_link(row)}

    def picture_link(self, row: int) -> str | None:
        return f"pictures/{row}" if self.pictures else None


def _pictures(items: Table, column: str) -> list[Path]:
    names, folder = items.ids(column), Path(items.path).absolute().parent
    paths = [folder / name.replace("\\", "/") for name in names]
    items.refuse(
        np.array(["://" in name for name in names]), "{} is an address. Download it, and give its path.", names
    )
    is_other = np.array([path.suffix.lower() not in PICTURE_TYPES for path in paths])
    items.refuse(is_other, f"{{}} is no picture that browsers show. Use {', '.join(PICTURE_TYPES)}.", names)
    is_missing = np.array([not path.is_file() for path in paths])
    items.refuse(is_missing, "the picture {} does not exist. Give its path from the table's folder.", names)
    return paths
