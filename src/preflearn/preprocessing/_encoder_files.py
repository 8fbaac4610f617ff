"""Find a sentence encoder's files: in a folder, in the hub's local cache, or on the hub."""

import sys
from pathlib import Path
from typing import NamedTuple

from preflearn._utils.errors import InputError

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER, _POOLING = "tokenizer.json", "1_Pooling/config.json"


class EncoderFiles(NamedTuple):
    network: Path
    tokenizer: Path
    pooling: Path | None
    revision: str | None
    """The hub's commit. A folder has none."""


def find_encoder(model: str, revision: str | None, remedy: str) -> EncoderFiles:
    """Ask the network only for what is not on this machine, and say so first."""
    if Path(model).is_dir():
        files = _in_folder(Path(model).absolute(), None)
        problem = f"it lacks {_TOKENIZER}, or both {' and '.join(_NETWORKS)}"
    elif model.startswith((".", "/", "~")) or Path(model).exists():
        files, problem = None, "there is no such folder"
    else:
        files = _from_hub(model, revision, is_offline=True)
        if files is None:
            print(f"Downloading the text encoder {model!r} from the Hugging Face hub.", file=sys.stderr)
            files = _from_hub(model, revision, is_offline=False)
        problem = f"it is no folder, and the hub is out of reach or has no such model with {_NETWORKS[0]}"
    if files is None:
        raise InputError(f"The text encoder {model!r} cannot be opened: {problem}. {remedy}")
    return files


def _from_hub(name: str, revision: str | None, *, is_offline: bool) -> EncoderFiles | None:
    from huggingface_hub import snapshot_download

    wanted = [*_NETWORKS, *(f"{network}_data" for network in _NETWORKS), _TOKENIZER, _POOLING]
    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=wanted, local_files_only=is_offline))
    except Exception:  # The errors of the hub's HTTP client share no base class with its own.
        return None
    return _in_folder(folder, folder.name)


def _in_folder(folder: Path, revision: str | None) -> EncoderFiles | None:
    network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    if network is None or not (folder / _TOKENIZER).is_file():
        return None
    pooling = folder / _POOLING
    return EncoderFiles(network, folder / _TOKENIZER, pooling if pooling.is_file() else None, revision)
