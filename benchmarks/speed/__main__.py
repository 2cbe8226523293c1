"""python -m benchmarks.speed"""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks.speed import bulk, calls, data, page, peer, refits, registry
from benchmarks.speed.bench import Bench
from benchmarks.speed.measure import timed

SECTIONS = {
    section.__name__: section
    for section in (
        peer.peer,
        calls.callers,
        calls.protocols,
        calls.concurrency,
        bulk.files,
        bulk.classes,
        bulk.calibration,
        bulk.evaluation,
        refits.refit,
        refits.jackknife,
        refits.interference,
        registry.uploads,
        registry.models,
    )
}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.speed",
        description="Measure speed and memory, and rewrite the tables and chart of docs/speed.md.",
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="the sections to run")
    add("--data", type=Path, help="a folder with mnist_pca50.npz, instead of generated rows")
    add("--out", type=Path, help="write a copy of the page to this folder instead")
    add("--quick", action="store_true", help="tiny sizes, to try it out; implies --out build/speed")
    options = parser.parse_args(arguments)
    for program in ("wrk", "taskset"):
        if not shutil.which(program):
            parser.error(f"{program} is not installed")

    target = page.PAGE
    if out := options.out or (options.quick and Path("build/speed")):
        out.mkdir(parents=True, exist_ok=True)
        target = out / page.PAGE.name
        target.write_bytes(page.PAGE.read_bytes())
    source = "MNIST (LeCun, Cortes and Burges)" if options.data else "Generated clusters"
    with tempfile.TemporaryDirectory(prefix="coverset-speed-") as scratch:
        pool = data.images(options.data)
        bench = Bench(pool, Path(scratch), target.parent / "images", options.quick)
        for name in dict.fromkeys(options.only):
            seconds, tables = timed(SECTIONS[name], bench)
            print(f"{name} ({seconds:.0f} s)\n\n{tables}\n", flush=True)
            page.fill(target, name, tables)
            page.fill(target, "machine", page.machine(source))
    print(f"Wrote {target}")


if __name__ == "__main__":
    main()
