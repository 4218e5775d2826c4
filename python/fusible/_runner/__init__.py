"""Runs code that imports NumPy, and fuses its expressions: see "The runner" in docs/architecture.md.

Until the program imports NumPy, nothing here may import that or the rest of Fusible.
"""

MARK = "\0gate"  # with a number, it holds the place of a gate among the constants of compiled code
