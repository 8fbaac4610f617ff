"""Reading data files, and storing models."""

from preflearn.io._model_file import load, save
from preflearn.io._preflib import Rankings, read_preflib, write_preflib
from preflearn.io._svmlight import SvmlightData, read_svmlight

__all__ = ["Rankings", "SvmlightData", "load", "read_preflib", "read_svmlight", "save", "write_preflib"]
