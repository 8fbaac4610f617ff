"""Reading and writing data files."""

from typing import Any

import lazy_loader

import preflearn

_own_name = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = [
    "Rankings",
    "SvmlightData",
    "read_preflib",
    "read_qrels",
    "read_svmlight",
    "read_trec_run",
    "write_preflib",
    "write_svmlight",
    "write_trec_run",
]


def __getattr__(name: str) -> Any:
    # The model file lies above the data formats, but the API page has listed these two here.
    return getattr(preflearn, name) if name in ("load", "save") else _own_name(name)
