"""Rearranging, joining and repeating arrays."""

__all__: list[str] = []
