"""Weights give node values, and the adjoint leads back. Nothing here is public."""

__all__: list[str] = []
