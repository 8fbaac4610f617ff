"""Estimators take in their shared parameters on import, so the API page reads their docstrings from there."""

import inspect

import griffe


class SharedParameters(griffe.Extension):
    def on_class_instance(self, *, cls, **options):
        if cls.docstring is not None and "{shared}" in cls.docstring.value:
            cls.docstring.value = inspect.getdoc(griffe.dynamic_import(cls.path))
