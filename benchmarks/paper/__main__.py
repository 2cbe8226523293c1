"""python -m benchmarks.paper"""

import argparse
import math
from pathlib import Path

from benchmarks.paper import grid
from benchmarks.paper.report import write_report
from benchmarks.paper.run import run
from benchmarks.paper.store import Store


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.paper",
        description="Run the paper's experiments. Run it again to resume or to add repetitions.",
    )
    sizes = sorted({n for sizes in grid.SIZES.values() for n in sizes})
    add = parser.add_argument
    add("--out", type=Path, default=Path("build/paper"), help="default: %(default)s")
    add("--data", type=Path, help="a folder of prepared files, instead of OpenML")
    add("--repetitions", type=int, default=grid.REPETITIONS, help="default: %(default)s")
    add("--jobs", type=int, default=-1, help="processes; default: one for each core")
    add("--minutes", type=float, default=math.inf, help="hand out no trial after this long")
    add("--datasets", nargs="+", choices=grid.SIZES, default=grid.SIZES)
    add("--sizes", nargs="+", type=int, choices=sizes, default=sizes)
    add("--black-boxes", nargs="+", choices=grid.BLACK_BOXES, default=grid.BLACK_BOXES)
    add("--families", nargs="+", choices=grid.FAMILIES, default=grid.FAMILIES)
    options = parser.parse_args(arguments)

    chosen = (options.datasets, options.sizes, options.black_boxes, options.families)
    cells = [
        cell
        for cell in grid.full_grid()
        if all(value in allowed for value, allowed in zip(cell, chosen, strict=True))
    ]
    if not cells:
        parser.error("the paper's grid has no cell with these data sets, sizes and black boxes")
    options.out.mkdir(parents=True, exist_ok=True)
    # Prepared files need not hold OpenML's rows, so the two never resume each other.
    store = Store(options.out / ("prepared.sqlite" if options.data else "openml.sqlite"))
    run(
        cells,
        options.repetitions,
        store,
        data=options.data,
        jobs=options.jobs,
        minutes=options.minutes,
    )
    if records := store.records():
        write_report(records, options.out)
        print(f"Results, tables and plots are in {options.out}")


if __name__ == "__main__":
    main()
