"""A recalibrating policy against a fixed calibration, on drifting streams, through HTTP.

python -m benchmarks.drift [--data FOLDER] [--chart docs/images/drift.png] [STREAM ...]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

from benchmarks.paper.real import Pool, download, read_prepared
from coverset.arrays import Floats, Ints
from tests.servers import Server, ok

ROWS, BATCH, STRETCH, ONSET, SEASON = 20_000, 250, 1000, 5000, 8000
TRAINING_ROWS, CALIBRATION_ROWS, LOW = 5000, 1000, 0.87
# Shirts, which are the hardest class.
RISING_CLASS = 6
_COLOURS = {"fixed": "#E69F00", "policy": "#0072B2"}


def _step(row: Ints) -> Floats:
    return 1.0 * (row >= ONSET)


@dataclass(frozen=True)
class Stream:
    title: str
    # For each row, the standard deviation of the noise on every column.
    noise: Callable[[Ints], Floats] = lambda row: 0.0 * row
    changes_mix: bool = False
    labelled_share: float = 1
    # A batch's labels come once this many more rows are served.
    delay: int = BATCH


STREAMS = {
    "steady": Stream("No drift"),
    "step": Stream("Noise of σ = 1 from row 5,000", _step),  # noqa: RUF001
    "ramp": Stream("Noise rising to σ = 1.3", lambda row: 1.3 * row / ROWS),  # noqa: RUF001
    "seasons": Stream("Seasons of noise", lambda row: np.sin(np.pi * row / SEASON) ** 2),
    "mix": Stream("Half are shirts from row 5,000", changes_mix=True),
    "tenth": Stream("The step, a tenth labelled", _step, labelled_share=0.1),
    "late": Stream("The step, labels 5,000 rows late", _step, delay=5000),
}


def draw_rows(stream: Stream, pool: Pool, random: np.random.Generator) -> Pool:
    places = np.arange(ROWS)
    rows = random.choice(len(pool.labels), ROWS, replace=len(pool.labels) < ROWS)
    if stream.changes_mix:
        replaced = (places >= ONSET) & (random.random(ROWS) < 4 / 9)
        rows[replaced] = random.choice(np.flatnonzero(pool.labels == RISING_CLASS), replaced.sum())
    noise = stream.noise(places)[:, None] * random.normal(size=(ROWS, pool.features.shape[1]))
    return Pool(pool.features[rows] + noise, pool.labels[rows])


def serve(
    server: Server, name: str, stream: Stream, calibration: Pool, rows: Pool
) -> tuple[dict[str, Floats], list[float]]:
    """For each row, whether it was covered and its set's size. And each batch's level."""
    classes, path = np.unique(calibration.labels).tolist(), f"/models/{name}"
    ok(server.post(name, "versions", kind="probabilities", classes=classes), 201)
    given = {"rows": calibration.features.tolist(), "labels": calibration.labels.tolist()}
    ok(server.post(name, "calibrate", **given), 201)
    fixed = ok(server.post(name, "predict_set", rows=rows.features.tolist()))["sets"]
    partly = stream.labelled_share < 1
    part = {"every": 50, "window": 300, "random_sample": True} if partly else {}
    ok(server.http.put(f"{path}/policy", json={"recalibrate": part}))
    has_label = np.random.default_rng(1).random(ROWS) < stream.labelled_share
    sets, levels = [], []
    for start in range(0, ROWS, BATCH):
        ids = np.arange(start, start + BATCH)
        answer = ok(
            server.post(
                name, "predict_set", rows=rows.features[ids].tolist(), ids=ids.astype(str).tolist()
            )
        )
        sets += answer["sets"]
        level = ok(server.http.get(f"{path}/versions/{answer['version']}"))["level"]
        levels.append(answer["alpha"] if level is None else level)
        if start >= stream.delay:
            due = (ids - stream.delay)[has_label[ids - stream.delay]]
            ok(
                server.post(
                    name, "feedback", ids=due.astype(str).tolist(), labels=rows.labels[due].tolist()
                )
            )
            while ok(server.http.get(f"{path}/policy"))["pending"]:
                time.sleep(0.05)
    figures = {
        side: np.array([(y in own, len(own)) for y, own in zip(rows.labels, each, strict=True)])
        for side, each in (("fixed", fixed), ("policy", sets))
    }
    return figures, levels


def by_stretch(values: Floats) -> Floats:
    return values.reshape(-1, STRETCH).mean(axis=1)


def draw(path: Path, results: dict[str, dict[str, Floats]]) -> None:
    chart = Figure(figsize=(2.6 * len(results), 4.6), layout="constrained")
    grid = chart.subplots(2, len(results), sharex=True, sharey="row", squeeze=False)
    middles = (np.arange(ROWS // STRETCH) + 0.5) * STRETCH / 1000
    for column, (name, sides) in zip(grid.T, results.items(), strict=True):
        column[0].set_title(STREAMS[name].title, fontsize=10)
        column[0].axhline(0.9, color="grey", linewidth=0.8)
        column[1].set_xlabel("Thousands of rows")
        for at, axes in enumerate(column):
            axes.spines[["top", "right"]].set_visible(False)
            for side, figures in sides.items():
                axes.plot(middles, by_stretch(figures[:, at]), color=_COLOURS[side], label=side)
    grid[0, 0].set_ylabel("Coverage")
    grid[1, 0].set_ylabel("Mean set size")
    grid[0, 0].legend(frameon=False, loc="lower left")
    chart.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", nargs="*", default=list(STREAMS), help=", ".join(STREAMS))
    parser.add_argument("--data", type=Path, help="Prepared files; by default, from OpenML.")
    parser.add_argument("--chart", type=Path)
    asked = parser.parse_args()
    pool = read_prepared("fashion", asked.data) if asked.data else download("fashion")
    order = np.random.default_rng(0).permutation(len(pool.labels))
    training, calibration, rest = (
        Pool(pool.features[rows], pool.labels[rows])
        for rows in np.split(order, [TRAINING_ROWS, TRAINING_ROWS + CALIBRATION_ROWS])
    )
    model = LogisticRegression(max_iter=300).fit(*training)

    def outputs(rows: Pool) -> Pool:
        return Pool(model.predict_proba(rows.features), rows.labels)

    results = {}
    print("| Stream | Fixed | Policy | Stretches under 0.87 | Level |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "models") as server:
        for name in asked.streams:
            stream = STREAMS[name]
            rows = outputs(draw_rows(stream, rest, np.random.default_rng(0)))
            results[name], levels = serve(server, name, stream, outputs(calibration), rows)
            means = ["{:.3f}, {:.2f}".format(*each.mean(axis=0)) for each in results[name].values()]
            low = (by_stretch(results[name]["policy"][:, 0]) < LOW).sum()
            span = f"{min(levels):.2f} to {max(levels):.2f}"
            print(f"| {stream.title} | {' | '.join(means)} | {low} | {span} |", flush=True)
    if asked.chart:
        draw(asked.chart, results)


if __name__ == "__main__":
    main()
