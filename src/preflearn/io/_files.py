"""Bytes in and out: compression, text encodings, standard input, and writes that are all or nothing."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import secrets
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from preflearn._utils.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

MAX_LINE_BYTES = 64 << 20
_BLOCK_BYTES = 16 << 20
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")


class FileError(InputError):
    """A fault in a user's file, told as one line: where, what, and the remedy."""

    def __init__(self, path: PathLike, message: str, line: int | None = None, unit: str = "line") -> None:
        where = display_name(path) if line is None else f"{display_name(path)}, {unit} {line}"
        super().__init__(f"{where}: {message}")

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args


def display_name(path: PathLike) -> str:
    return "standard input" if str(path) == "-" else str(path)


def without_compression_suffix(path: PathLike) -> Path:
    path = Path(path)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED_SUFFIXES else path


def read_bytes(path: PathLike) -> bytes:
    """Return a file's content, unpacked if it is compressed. "-" is standard input."""
    raw = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    opener = next((opener for magic, opener in _OPENERS.items() if raw.startswith(magic)), None)
    if opener is None:
        return raw
    unpacked, line_length = io.BytesIO(), 0
    try:
        with opener(io.BytesIO(raw)) as stream:
            while block := stream.read(_BLOCK_BYTES):
                last_break = max(block.rfind(b"\n"), block.rfind(b"\r"))
                line_length = line_length + len(block) if last_break < 0 else len(block) - last_break
                if line_length > MAX_LINE_BYTES:
                    raise FileError(path, _LONG_LINE)
                unpacked.write(block)
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise FileError(path, f"the compressed data is damaged or cut short ({error}). Copy the file again.") from None
    return unpacked.getvalue()


_LONG_LINE = f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. Check that this is the right file."


def to_utf8(raw: bytes, path: PathLike, encoding: str | None = None) -> bytes:
    """Return text as UTF-8 with plain line feeds and no byte-order mark."""
    try:
        encoding = encoding or _guess_encoding(raw, path)
        text = raw if encoding == "ascii" and raw.isascii() else raw.decode(encoding).encode()
    except LookupError:
        raise FileError(path, f"{encoding!r} is not an encoding. Use one such as utf-8 or cp1252.") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise FileError(path, f"the text is not valid {encoding}. Name its encoding with --encoding.", line) from None
    if b"\0" in text:
        line = text.count(b"\n", 0, text.index(b"\0")) + 1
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


def read_text(path: PathLike, encoding: str | None = None) -> bytes:
    return to_utf8(read_bytes(path), path, encoding)


def _guess_encoding(raw: bytes, path: PathLike) -> str:
    if raw.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    head = raw[:2000]
    for offset, name in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[offset::2].count(0) > len(head) / 4 and not head[1 - offset :: 2].count(0):
            return name
    if raw.isascii():
        return "ascii"
    try:
        raw.decode()
    except UnicodeDecodeError as error:
        # Valid UTF-8 beyond ASCII before the bad byte means damage, not another encoding.
        return "cp1252" if raw[: error.start].isascii() else "utf-8"
    return "utf-8"


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is complete and on disk."""
    if Path(path).exists() and not Path(path).is_file():  # A pipe or device cannot be replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise type(error)(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    """Replace a file's content, gzipped if its name ends in .gz."""
    with replacing(path) as stream:
        stream.write(gzip.compress(content, 6, mtime=0) if str(path).lower().endswith(".gz") else content)
