"""Finds a model's files in a folder, or else on the Hugging Face hub, whose client shows a progress bar."""

import sys
from pathlib import Path

from huggingface_hub import hf_hub_download


def find(model: str, *names: str) -> Path:
    """The first of these files that the folder has, or the first of them from the hub."""
    if Path(model).is_dir():
        found = [Path(model, name) for name in names if Path(model, name).is_file()]
        return found[0] if found else sys.exit(f"the folder {model} has no {' or '.join(names)}")
    try:
        return Path(hf_hub_download(model, names[0]))
    except (OSError, ValueError) as error:
        sys.exit(f"{model} is no folder, and the hub did not give its {names[0]}: {error}")
