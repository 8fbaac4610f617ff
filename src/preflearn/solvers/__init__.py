"""Minimise ½‖w‖² + C · risk, and prove how close the result is. Nothing here is public."""

__all__: list[str] = []
