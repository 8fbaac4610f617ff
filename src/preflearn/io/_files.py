"""Files to bytes and text: compression, encodings and standard input."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import os
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import charset_normalizer
import numpy as np

from preflearn._utils.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_LINE_BYTES = 64 << 20
MAX_UNPACKED_BYTES = 4 << 30
BLOCK_BYTES = 4 << 20
_ENCODINGS = ["utf_8", "cp1252", "utf_32", "utf_16", "utf_16_le", "utf_16_be"]
_LONG_LINE = f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. Check that this is the right file."
_OPENERS: dict[bytes, Any] = {  # By the pattern of a file's first bytes.
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9](1AY&|\x17rE8)": bz2.open,  # The level, then the mark of a block or of the end.
    b"\xfd7zXZ": lzma.open,
}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")


class FileError(InputError):
    """A fault in a user's file, told as one line: where, what, and the remedy."""

    def __init__(self, path: PathLike, message: str, line: int | None = None, unit: str = "line") -> None:
        where = display_name(path) if line is None else f"{display_name(path)}, {unit} {line}"
        super().__init__(f"{where}: {message}")

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


class UnsettledError(FileError):
    """These rows leave a question open, which the rest of their file might settle."""


def display_name(path: PathLike) -> str:
    return "standard input" if str(path) == "-" else str(path)


def without_compression_suffix(path: PathLike) -> Path:
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED_SUFFIXES else path


def refuse_url(path: PathLike) -> None:
    if re.match(r"[a-z][a-z0-9+]+:[/\\]", str(path)) and not Path(path).parent.exists():
        raise FileError(path, "only local files and standard input (-) are supported, not URLs. Copy the file first.")


def read_blocks(path: PathLike, limit: float = math.inf) -> Iterator[bytes]:
    """Yield whole lines, unpacked if they are compressed, unless all would exceed `limit` bytes unpacked."""
    refuse_url(path)
    stream: BinaryIO
    if is_regular_file(path):
        stream = Path(path).open("rb")  # noqa: SIM115
    else:
        stream = io.BytesIO(sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes())
    with stream:
        head, size = stream.read(8), stream.seek(0, os.SEEK_END)
        stream.seek(0)
        opener = next((opener for magic, opener in _OPENERS.items() if re.match(magic, head)), None)
        unpacked = opener(stream) if opener else stream
        try:
            while block := unpacked.read(BLOCK_BYTES):
                # The share that is unpacked so far foretells the whole, long before memory runs out.
                if opener and unpacked.tell() > limit / 16 and unpacked.tell() * size / stream.tell() > limit:
                    raise FileError(
                        path, f"unpacked, it would exceed the limit of {limit / 2**30:g} GiB. Use fewer rows."
                    )
                yield block + unpacked.readline(MAX_LINE_BYTES + 1)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise FileError(path, f"the data is damaged or cut short ({error}). Copy the file again.") from None


def is_regular_file(path: PathLike) -> bool:
    """Standard input and pipes can be read only once."""
    return str(path) != "-" and Path(path).is_file()


def read_bytes(path: PathLike) -> bytes:
    content = io.BytesIO()
    content.writelines(read_blocks(path, MAX_UNPACKED_BYTES))
    return content.getvalue()


def to_utf8(
    raw: bytes, path: PathLike, encoding: str | None = None, first_line: int = 1, code_page: str | None = None
) -> bytes:
    """Return text as UTF-8 with plain line feeds and no byte-order mark. `code_page` stands in for Windows-1252."""
    text = raw
    try:
        if encoding or not raw.isascii() or b"\0" in raw:
            encoding = encoding or _encoding_of(raw, code_page)
            text = raw.decode(encoding).encode()
    except LookupError:
        raise FileError(path, f"{encoding!r} is not an encoding. Use one such as utf-8 or cp1252.") from None
    except UnicodeError as error:
        line = first_line + raw.count(b"\n", 0, getattr(error, "start", 0))
        message = f"this is not text in {encoding}. Correct the line, or name the file's encoding with `encoding`."
        raise UnsettledError(path, message, line) from None
    if b"\0" in text:
        line = first_line + text.count(b"\n", 0, text.index(b"\0"))
        raise FileError(
            path, "a NUL byte shows that this is not a text file, or is damaged. Export it again as CSV.", line
        )
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.removeprefix(codecs.BOM_UTF8).removesuffix(b"\x1a")
    start = 0
    while len(text) - start > MAX_LINE_BYTES:
        start = text.rfind(b"\n", start, start + MAX_LINE_BYTES + 1) + 1
        if start == 0:
            raise FileError(path, _LONG_LINE)
    return text


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # Much faster than bytes.count.


def read_text(path: PathLike, encoding: str | None = None) -> bytes:
    return to_utf8(read_bytes(path), path, encoding)


def _encoding_of(raw: bytes, code_page: str | None) -> str:
    # The library ranks by likeness to prose, which a table lacks. So take the first encoding that gives rows.
    names = _ENCODINGS if raw.count(0) > len(raw) / 8 else _ENCODINGS[:-2]  # A stray NUL makes no UTF-16.
    matches = charset_normalizer.from_bytes(raw, cp_isolation=names, threshold=math.inf, preemptive_behaviour=False)
    fitting = [match.encoding for match in matches if "\0" not in str(match) and re.search("[\n\r,]", str(match))]
    if_damaged = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    encoding = min(fitting, key=_ENCODINGS.index, default=if_damaged)
    if encoding != "cp1252":
        return encoding
    return "utf-8" if _is_damaged_utf8(raw) else code_page or encoding


def _is_damaged_utf8(raw: bytes) -> bool:
    """Nearly any bytes are valid Windows-1252, but its accents seldom happen to be valid UTF-8."""
    n_valid = len(raw.decode("utf-8", "ignore")) - len(raw.decode("ascii", "ignore"))
    n_damaged = len(re.findall("\ufffd+", raw.decode("utf-8", "replace")))
    return n_valid >= n_damaged or raw.startswith(codecs.BOM_UTF8)
