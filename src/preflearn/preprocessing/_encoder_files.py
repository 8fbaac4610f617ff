"""Find a pretrained model's files: in a folder, in the hub's local cache, or on the hub."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from preflearn._utils.errors import InputError

NETWORKS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
_SETTINGS = ("*.json", "*.txt", "*.model", "*.jinja", "*/pytorch_model.bin")


class Layout(NamedTuple):
    """The patterns of the files that one way to run a model needs."""

    weights: tuple[str, ...]
    others: tuple[str, ...]

    def is_in(self, folder: Path) -> bool:
        return any(path.is_file() for pattern in self.weights for path in folder.glob(pattern))


ONNX = Layout(NETWORKS, (*(f"{network}_data" for network in NETWORKS), TOKENIZER, POOLING))
PYTORCH = (Layout(("*.safetensors",), _SETTINGS), Layout(("pytorch_model*.bin",), _SETTINGS))


class Found(NamedTuple):
    folder: Path
    revision: str | None
    """The hub's commit. A folder has none."""
    layout: Layout


def find_model(name: str, revision: str | None, layouts: Iterable[Layout], remedy: str) -> Found:
    """Take the first layout that the model has. Ask the network only for what is not on this machine, and say so."""
    if Path(name).is_dir():
        folder = Path(name).absolute()
        found = next((Found(folder, None, layout) for layout in layouts if layout.is_in(folder)), None)
        problem = "the folder lacks its weights"
    elif name.startswith((".", "/", "~")) or Path(name).exists():
        found = None
        problem = "there is no such folder"
    else:
        found = _from_hub(name, revision, layouts, is_offline=True)
        if found is None:
            print(f"Downloading the model {name!r} from the Hugging Face hub.", file=sys.stderr)
            found = _from_hub(name, revision, layouts, is_offline=False)
        problem = "it is no folder, and the hub is out of reach or has no such model with weights that can be run"
    if found is None:
        raise InputError(f"The model {name!r} cannot be opened: {problem}. {remedy}")
    return found


def checksum_of(paths: Iterable[Path], setting: str = "") -> str:
    digest = hashlib.sha256(setting.encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _from_hub(name: str, revision: str | None, layouts: Iterable[Layout], *, is_offline: bool) -> Found | None:
    from huggingface_hub import snapshot_download

    for layout in layouts:
        wanted = [*layout.weights, *layout.others]
        try:
            folder = Path(
                snapshot_download(name, revision=revision, allow_patterns=wanted, local_files_only=is_offline)
            )
        except Exception:  # The errors of the hub's HTTP client share no base class with its own.
            continue
        if layout.is_in(folder):
            return Found(folder, folder.name, layout)
    return None
