"""The model file, its schemas and its migrations."""

from preflearn.persistence._model_file import load, save

__all__ = ["load", "save"]
