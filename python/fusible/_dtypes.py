"""Questions about dtypes."""

__all__: list[str] = []
