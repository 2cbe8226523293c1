"""The bar chart of coverset against MAPIE."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.speed.page import figure

_COLOURS = {"coverset": "#0072B2", "MAPIE behind FastAPI": "#E69F00"}
_BAR = 0.38


def draw(path: Path, cases: list[str], panels: dict[str, list[list[float]]]) -> None:
    """Each panel has, for each case, our rate and the peer's."""
    chart = Figure(figsize=(10, 3.6), layout="constrained")
    places = np.arange(len(cases))
    for axes, (title, rates) in zip(
        chart.subplots(1, len(panels), sharey=True), panels.items(), strict=True
    ):
        for side, (name, colour) in enumerate(_COLOURS.items()):
            values = [pair[side] for pair in rates]
            bars = axes.barh(places + (side - 0.5) * _BAR, values, _BAR, color=colour, label=name)
            axes.bar_label(bars, [figure(value) for value in values], padding=3, fontsize=9)
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_yticks(places, cases)
        axes.set_ylim(len(cases) - 0.5, -0.5)
        axes.margins(x=0.17)
        axes.set_xticks([])
        axes.tick_params(left=False)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    legend = axes.get_legend_handles_labels()
    chart.legend(*legend, loc="outside lower center", ncols=2, frameon=False)
    path.parent.mkdir(exist_ok=True)
    chart.savefig(path, dpi=100)
