"""What a judge sees of each item."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from markdown_it import MarkdownIt

from preflearn.asking._answer_file import as_typed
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
# This preset escapes raw HTML, and refuses links that run scripts.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
_SURE_MARKS = re.compile(r"```|`[^`\n]+`|(?<!\w)\*\*\S[^\n]*\*\*|\]\(http")
_LINE_MARKS = re.compile(r"^(?:#{1,6} |[-*>] |\d+\. |\|.*\|$)", re.MULTILINE)
_INDENTED_CODE = re.compile(r"^(?:\t| {2,})(?![-* ]|\d+\.)", re.MULTILINE)
_LONG = 120  # Characters.
_PROMPTS = ("prompt", "question", "instruction")


class Cards:
    """Each item's fields and picture. Pictures are known by row, so no request ever names a path."""

    def __init__(
        self, items: Table, picture_column: str | None, hidden: Sequence[str], shared: Sequence[str] = ()
    ) -> None:
        self.pictures = [] if picture_column is None else _pictures(items, picture_column)
        left_out = {picture_column, *hidden}
        self._fields = {name: as_typed(items.text(name)).to_list() for name in items.columns if name not in left_out}
        self._shared = shared
        if self._fields.keys() <= set(shared) and not self.pictures:
            raise FileError(items.path, "every column is hidden, so a judge would see nothing. Keep one, or add one.")

    def question(self, rows: Sequence[int]) -> dict[str, Any]:
        """A prompt, or any long text that all the cards have, is shown once above them."""
        shared = [name for name in self._fields if name in self._shared or self._is_prompt(name, rows)]
        own = [name for name in self._fields if name not in shared]
        cards = [[_field(name, self._fields[name][row]) for name in own] for row in rows]
        return {
            "shared": [_field(name, self._fields[name][rows[0]]) for name in shared],
            "cards": [{"fields": fields} for fields in cards],
            "is_long": any(_is_long(self._fields[name][row]) for name in own for row in rows),
        }

    def _is_prompt(self, name: str, rows: Sequence[int]) -> bool:
        texts = {self._fields[name][row] for row in rows}
        return len(texts) == 1 < len(self._fields) and (name.casefold() in _PROMPTS or _is_long(*texts))


def _is_long(text: str | None) -> bool:
    return text is not None and (len(text) > _LONG or "\n" in text)


def _field(name: str, text: str | None) -> dict[str, str]:
    """Text without marks stays exactly as it is, so that "2*3*4" keeps its stars and bare code its indentation."""
    text = text or ""
    has_lines = "\n" in text and _LINE_MARKS.search(text) and not _INDENTED_CODE.search(text)
    return (
        {"name": name, "html": _MARKDOWN.render(text)}
        if _SURE_MARKS.search(text) or has_lines
        else {"name": name, "text": text}
    )


def _pictures(items: Table, column: str) -> list[Path | None]:
    """In a design, the option "none" has no picture."""
    names = items.text(column).fill_null("").to_numpy() if items.find("option") else items.ids(column)
    folder = Path(items.path).absolute().parent
    paths = [folder / name.replace("\\", "/") if name else None for name in names]
    items.refuse(
        np.array(["://" in name for name in names]), "{} is an address. Download it, and give its path.", names
    )
    is_other = np.array([path is not None and path.suffix.lower() not in PICTURE_TYPES for path in paths])
    items.refuse(is_other, f"{{}} is no picture that browsers show. Use {', '.join(PICTURE_TYPES)}.", names)
    is_missing = np.array([path is not None and not path.is_file() for path in paths])
    items.refuse(is_missing, "the picture {} does not exist. Give its path from the table's folder.", names)
    return paths
