"""Node values, preferences and a loss give a value, a gradient and a curvature. Nothing here is public."""

__all__: list[str] = []
