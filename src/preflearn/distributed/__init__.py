"""Rows that stay on Dask's workers. Nothing here is public, and Dask is imported only once its data turns up."""

__all__: list[str] = []
