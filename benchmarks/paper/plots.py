"""The paper's three-panel box plots."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.paper import names
from benchmarks.paper.grid import ALPHA

_PANELS = ("coverage", "worst_slab", "size_covered")
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = {"oracle": "#999999", "svc": "#E69F00", "forest": "#009E73", "nnet": "#56B4E9"}


def box_plots(experiment: pd.DataFrame, path: Path) -> None:
    """One data set at one n: a box for each method and black box, over the repetitions."""
    methods = [method for method in names.METHODS if (experiment["method"] == method).any()]
    boxes = [box for box in names.BLACK_BOXES if (experiment["black_box"] == box).any()]
    step = 0.8 / len(boxes)
    figure = Figure(figsize=(11, 1.4 + 0.13 * len(methods) * len(boxes)), layout="constrained")
    panels = figure.subplots(1, len(_PANELS), sharey=True)
    for axes, measure in zip(panels, _PANELS, strict=True):
        for (method, box), cell in experiment.groupby(["method", "black_box"]):
            axes.boxplot(
                cell[measure].dropna(),
                positions=[methods.index(method) - 0.4 + (boxes.index(box) + 0.5) * step],
                widths=0.85 * step,
                orientation="horizontal",
                patch_artist=True,
                manage_ticks=False,
                showcaps=False,
                boxprops={"facecolor": _COLOURS[box], "linewidth": 0.5},
                whiskerprops={"color": _COLOURS[box]},
                medianprops={"color": "black"},
                flierprops={"marker": ".", "markersize": 2, "markeredgecolor": _COLOURS[box]},
            )
        for place in range(0, len(methods), 2):
            axes.axhspan(place - 0.5, place + 0.5, color="0.95", zorder=0)
        if measure != "size_covered":
            axes.axvline(1 - ALPHA, color="#D55E00", linestyle="--", linewidth=1)
        axes.set_xlabel(names.FIGURES[measure])
    panels[0].set_yticks(range(len(methods)), [names.METHODS[method] for method in methods])
    panels[0].set_ylim(len(methods) - 0.5, -0.5)
    first = experiment.iloc[0]
    panels[0].set_title(f"{names.DATASETS[first['dataset']]}, n = {first['n']:,}", loc="left")
    handles = [Patch(color=_COLOURS[box], label=names.BLACK_BOXES[box]) for box in boxes]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(boxes), frameon=False)
    figure.savefig(path, dpi=85)
