"""Sorting, searching, sets and running totals."""

__all__: list[str] = []
