"""These tests share the helpers and fixtures of tests/gpu."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

from gpu.conftest import cpu_as_the_default, rng  # noqa: F401
