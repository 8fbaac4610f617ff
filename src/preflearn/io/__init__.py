"""Reading data files, and storing models."""

from preflearn.io._model_file import load, save
from preflearn.io._svmlight import SvmlightData, read_svmlight

__all__ = ["SvmlightData", "load", "read_svmlight", "save"]
