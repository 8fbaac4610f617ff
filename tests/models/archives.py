"""The stored archives. Each holds models, their inputs, and in `expected.json` what was read from them."""

import json
import zipfile
from pathlib import Path

from preflearn.persistence._migrations import FORMAT_VERSION

ROOT = Path(__file__).parent
CURRENT = ROOT / f"v{FORMAT_VERSION}"
NEWEST = max(ROOT.glob("v*"))
CHECKSUMS = ROOT / "SHA256SUMS"


def recorded(archive):
    return json.loads(zipfile.Path(archive, "expected.json").read_text(encoding="utf-8"))


def stored_cases(kind, folder="v*"):
    """Return each stored case of the library or the commands, as its archive and its name."""
    return [(archive, name) for archive in sorted(ROOT.glob(f"{folder}/{kind}*.zip")) for name in recorded(archive)]
