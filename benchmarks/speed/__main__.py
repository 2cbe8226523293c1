"""python -m benchmarks.speed"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pytest

import coverset
from benchmarks.speed import (
    bulk,
    calls,
    client,
    data,
    monitoring,
    page,
    peer,
    refits,
    registry,
    scale,
)
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import timed
from tests.scale.programs import program

SECTIONS = {
    section.__name__: section
    for section in (
        peer.peer,
        calls.callers,
        client.client_cpu,
        calls.protocols,
        calls.concurrency,
        monitoring.monitoring,
        bulk.files,
        bulk.classes,
        bulk.calibration,
        bulk.evaluation,
        refits.refit,
        refits.jackknife,
        refits.interference,
        registry.uploads,
        registry.models,
        scale.replicas,
        scale.dask,
    )
}
ON_SHARED_STORAGE = {"replicas", "dask"}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description="Measure speed and memory, and rewrite the figures of docs/reference/speed.md.",
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run")
    add("--data", type=Path, help="a folder with mnist_pca50.npz, instead of generated rows")
    add("--out", type=Path, help="write copies of the pages to this folder instead")
    add("--quick", action="store_true", help="tiny sizes, to try it out; implies --out build/speed")
    options = parser.parse_args(arguments)
    chosen = dict.fromkeys(options.only)
    for name in ("wrk", "taskset", *(scale.PROGRAMS if ON_SHARED_STORAGE & {*chosen} else ())):
        try:
            program(name)
        except (pytest.skip.Exception, pytest.fail.Exception):
            parser.error(f"{name} is not installed")

    target, readme, images = page.PAGE, page.README, page.IMAGES
    if out := options.out or (options.quick and Path("build/speed")):
        out.mkdir(parents=True, exist_ok=True)
        target, readme = (Path(shutil.copy(each, out)) for each in (target, readme))
        images = out / images.name
    setup = page.setup("MNIST (LeCun, Cortes and Burges)" if options.data else "Generated clusters")
    if chosen.keys() == SECTIONS.keys():
        page.fill(target, "machine", page.table(["Measured with", ""], setup.items()))
    print(f"Measuring {Path(coverset.__file__).parent}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="coverset-speed-") as scratch:
        bench = Bench(data.images(options.data), Path(scratch), images, readme, options.quick)
        for name in chosen:
            seconds, tables = timed(SECTIONS[name], bench)
            print(f"{name} ({seconds:.0f} s)\n\n{tables}\n", flush=True)
            page.fill(target, name, tables + page.differences(target, setup))
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
