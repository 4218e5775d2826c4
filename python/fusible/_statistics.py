"""Statistics beyond the plain reductions."""

__all__: list[str] = []
