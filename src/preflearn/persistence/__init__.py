"""The model file, its schemas and its migrations."""

from preflearn.persistence._model_file import load, read_model, save, write_model

__all__ = ["load", "read_model", "save", "write_model"]
