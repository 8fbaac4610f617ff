"""The model file: a zip of a JSON header and `.npy` arrays. Loading one never unpickles."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

import preflearn
from preflearn._utils.errors import InputError
from preflearn.io import FileError, PathLike, replacing
from preflearn.persistence._checks import SchemaError, count
from preflearn.persistence._codec import Decoder, Encoder
from preflearn.persistence._foreign import UnstorableError
from preflearn.persistence._migrations import FORMAT_VERSION, migrate
from preflearn.persistence._stored import build
from preflearn.persistence.schemas import JOB, check

FORMAT = "preflearn-model"
MAX_UNPACKED_BYTES = 8 << 30
_MAX_HEADER_BYTES = 256 << 20
_HEADER = "header.json"


def save(model: Any, path: PathLike) -> None:
    """Store a `TableModel`, a fitted estimator, or a Pipeline that ends in one.

    An earlier file at `path` stays whole unless the new one is complete. Saving a model again gives the same
    bytes, unless it holds another library's estimator.
    """
    check_is_fitted(model)
    encoder = Encoder()
    try:
        encoded = encoder.encode(model)
    except UnstorableError as error:
        raise InputError(error.explained()) from None
    except SchemaError as error:
        raise InputError(f"This model could not be loaded again, so it is not saved: {error}. Fit it again.") from None
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": preflearn.__version__, "model": encoded}
    members = {_HEADER: json.dumps(header, indent=1, allow_nan=False).encode(), **encoder.members}
    if sum(map(len, members.values())) > MAX_UNPACKED_BYTES or len(members[_HEADER]) > _MAX_HEADER_BYTES:
        raise InputError("This model is too large for a model file to hold. Use fewer features or labels.")
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(path: PathLike) -> Any:
    """Return the model in a file. One that the command line wrote, in any release, is a `TableModel`."""
    with Path(path).open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                header = _read_header(archive, path)
                stored = Decoder(archive.read).decode(header["model"])
            check("job", JOB, header.get("job"))
            model = build(migrate(stored, header.get("job"), header["format_version"]))
            check_is_fitted(model)
            return model
        except FileError:
            raise
        except (
            zipfile.BadZipFile,
            zlib.error,
            OSError,
            EOFError,
            LookupError,
            ValueError,
            TypeError,
            AttributeError,
            RuntimeError,
        ) as error:
            raise FileError(
                path, f"this is not a preflearn model, or it is damaged ({error}). Copy it again, or train it again."
            ) from None


def _read_header(archive: zipfile.ZipFile, path: PathLike) -> dict[str, Any]:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_UNPACKED_BYTES or archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
        raise FileError(
            path, f"it would unpack to {size:,} bytes, past the limit for a model. Check that this is the right file."
        )
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise InputError("its header names another format")
    check("format_version", count(least=1), header["format_version"])
    if header["format_version"] > FORMAT_VERSION:
        raise FileError(
            path,
            f"it has the newer format version {header['format_version']}, and this preflearn reads up to "
            f"{FORMAT_VERSION}. Upgrade preflearn.",
        )
    return header
