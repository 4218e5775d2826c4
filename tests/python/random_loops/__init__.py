"""Seeded random loops, run by plain Python and compiled. docs/testing.md describes them."""

from .comparing import check, outcome_of
from .grammar import program_for

__all__ = ["check", "outcome_of", "program_for"]
