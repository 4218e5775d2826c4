"""The devices, and what the namespace can do."""

__all__: list[str] = []
