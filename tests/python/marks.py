"""Marks for some of the cases of a test."""

import pytest


def some_on_cpu(cases, these):
    """The cases of a parameter, of which these are marked `cpu`, since a GPU promises less for them."""
    return [pytest.param(case, marks=[pytest.mark.cpu] if case in these else []) for case in cases]
