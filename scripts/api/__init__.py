"""Reads the public API from the built package and the headers, and writes it out as stubs, a manual and lists."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
