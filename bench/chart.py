"""Draws each workload's speed against its fastest peer, from the file that `measure.py --json` writes."""

import argparse
import json
from pathlib import Path

import matplotlib.pyplot as plt

from measure import PRODUCT, speedups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--output", required=True, type=Path)
    args = parser.parse_args()
    speeds = speedups(json.loads(args.table.read_bytes()), PRODUCT)
    names = sorted(speeds, key=speeds.__getitem__)
    ratios = [speeds[name] for name in names]

    figure, axes = plt.subplots(figsize=(7, 1 + 0.2 * len(names)), layout="constrained")
    colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
    bars = axes.barh(names, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}x" for ratio in ratios], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlim(min(*ratios, 1) / 1.6, max(*ratios, 1) * 1.6)
    axes.margins(y=0.01)
    axes.set_xlabel("Fusible's speed against the fastest peer of each row")
    figure.savefig(args.output)


if __name__ == "__main__":
    main()
