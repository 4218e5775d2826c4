"""Products of vectors and tensors."""

__all__: list[str] = []
