"""Reading data files, and storing models."""

from preflearn.io._model_file import load, save
from preflearn.io._preflib import Rankings, read_preflib, write_preflib
from preflearn.io._svmlight import SvmlightData, read_svmlight
from preflearn.io._svmlight_writer import write_svmlight
from preflearn.io._trec import read_qrels, read_trec_run, write_trec_run

__all__ = [
    "Rankings",
    "SvmlightData",
    "load",
    "read_preflib",
    "read_qrels",
    "read_svmlight",
    "read_trec_run",
    "save",
    "write_preflib",
    "write_svmlight",
    "write_trec_run",
]
