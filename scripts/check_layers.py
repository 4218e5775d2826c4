"""Checks that includes only point down the layers in the table of docs/architecture.md. `make lint` runs this."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/fusible"
CPP = (".cpp", ".h")


def layers(page: str) -> dict[str, set[str]]:
    """Each folder in the table, with every folder that it may include."""
    allowed: dict[str, set[str]] = {}
    for folders, uses in re.findall(r"^\| *(`[\w/]+/`.*?)\|.*\|(.*)\|$", page, re.MULTILINE):
        below = {PUBLIC}
        for use in filter(None, (part.strip(" `/") for part in uses.split(","))):
            if use == "all above":
                below.update(allowed)
            elif use != "the public API":
                name = use.removesuffix(" and below")
                found = [folder for folder in allowed if folder.endswith(f"/{name}")]
                if not found:
                    raise ValueError(f"the row of {folders.strip()} uses '{name}', which is not a row above it")
                below.update(*([folder] if name == use else allowed[folder] for folder in found))
        for folder in re.findall(r"`([\w/]+)/`", folders):
            allowed[folder] = below | {folder}
    return allowed


def faults(root: Path) -> Iterator[str]:
    """Each include that the table forbids, and each file that is in no layer."""
    allowed = layers((root / "docs/architecture.md").read_text())

    def layer_of(file: Path) -> str | None:
        return max((one for one in allowed if file.is_relative_to(root / one)), key=len, default=None)

    files = (file for top in ("include", "src", "python", "cli") for file in (root / top).rglob("*"))
    for file in sorted(file for file in files if file.suffix in CPP):
        own = layer_of(file)
        if own is None:
            yield f"{file.relative_to(root)}: its folder is not in the table"
            continue
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text(), re.MULTILINE):
            places = ((folder / name).resolve() for folder in (file.parent, root / "include", root / "src"))
            target = next((place for place in places if place.is_file()), None)
            if target is not None and layer_of(target) not in allowed[own]:
                yield f"{file.relative_to(root)}: {own} may not include {name}"
            elif target is None and own == PUBLIC and "." in name:
                yield f"{file.relative_to(root)}: a public header may not include {name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[1])) or None)
