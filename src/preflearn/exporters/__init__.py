"""Models in other systems' formats. A package named `export` would hide the function `preflearn.export`."""

from preflearn.exporters._export import export

__all__ = ["export"]
