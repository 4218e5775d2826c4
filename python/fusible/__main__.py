"""`python -m fusible`: see docs/runner.md."""

from ._runner.command import main

main()
