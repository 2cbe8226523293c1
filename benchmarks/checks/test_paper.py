from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from benchmarks.paper import grid, names, page, real
from benchmarks.paper.__main__ import main
from benchmarks.paper.black_boxes import fit_black_box
from benchmarks.paper.grid import Cell, Trial
from benchmarks.paper.methods import FAMILY_SETS
from benchmarks.paper.quantiles import forest_quantiles, network_quantiles
from benchmarks.paper.sample import Sample, draw_sample
from benchmarks.paper.simulated import Tree
from benchmarks.paper.slab_speed import quadratic_search
from benchmarks.paper.store import Store
from benchmarks.paper.tables import estimate, full_tables, read_results
from benchmarks.paper.trial import run_trial
from coverset.conformal.diagnostics.slab import search_directions
from tests.shared_data import shared_file


def test_the_grid_is_the_papers():
    cells = grid.full_grid()
    assert len({(cell.dataset, cell.n) for cell in cells}) == 18
    assert max(cell.n for cell in cells if cell.family == "jackknife") == 1000
    assert {cell.dataset for cell in cells if cell.black_box == "oracle"} == {"multinomial", "tree"}


def test_any_stop_leaves_the_cells_even():
    cells = grid.full_grid()
    done = {Trial(cell, 0) for cell in cells[::2]}
    trials = grid.pending(cells, 3, done)
    assert len(trials) == 3 * len(cells) - len(done)
    for stop in range(0, len(trials), 50):
        counts = Counter(trial.cell for trial in [*done, *trials[:stop]])
        assert max(counts.values()) - min(counts[cell] for cell in cells) <= 1


def test_the_trees_oracle_needs_1_8_labels():
    probabilities = Tree().probabilities(Tree().features(50_000, np.random.default_rng(0)))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    # In every leaf, labels as likely as the likeliest make up the 0.9.
    assert np.mean(0.9 / probabilities.max(axis=1)) == pytest.approx(1.8, abs=0.02)


def test_a_multinomial_sample_follows_its_oracle_and_its_seed():
    sample = draw_sample("multinomial", 1000, 0, None)
    assert np.mean(sample.features[:, 0] == 1) == pytest.approx(0.2, abs=0.02)
    shares = np.bincount(sample.labels, minlength=10) / 6000
    np.testing.assert_allclose(shares, sample.oracle(sample.features).mean(axis=0), atol=0.02)
    assert shares.argmax() == 0
    assert np.array_equal(sample.labels, draw_sample("multinomial", 1000, 0, None).labels)
    other = draw_sample("multinomial", 1000, 1, None)
    assert not np.allclose(other.oracle(sample.features), sample.oracle(sample.features))


@pytest.mark.parametrize("name", ["svc", "forest", "nnet"])
def test_a_class_that_training_lacks_gets_the_floor(name):
    labels = np.repeat([0, 2], 70)
    features = labels[:, None] + np.random.default_rng(0).normal(0, 0.1, (140, 2))
    predict = fit_black_box(name, features, labels, n_classes=4, simulated=False, seed=0)
    probabilities = predict(features)
    assert np.array_equal(probabilities.argmax(axis=1), labels)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities[:, [1, 3]], 0.025, rtol=0.1)


@pytest.mark.parametrize("regress", [network_quantiles, forest_quantiles])
def test_the_regressors_find_conditional_quantiles(regress):
    random = np.random.default_rng(0)
    features = random.integers(2, size=(2000, 1)).astype(float)
    targets = random.normal(features[:, 0], 0.1 + 0.2 * features[:, 0])
    levels = np.array([0.1, 0.9])
    found = regress(features, targets, levels, np.array([[0.0], [1.0]]), 0)
    np.testing.assert_allclose(found, norm.ppf(levels, [[0], [1]], [[0.1], [0.3]]), atol=0.06)


@pytest.mark.parametrize(
    ("family", "fitted_rows"),
    [("split", [30]), ("cqc", [20]), ("cv", [54] * 10), ("jackknife", [59] * 60)],
)
def test_models_are_fitted_once_and_no_test_label_is_read(family, fitted_rows, monkeypatch):
    sample = draw_sample("tree", 60, 0, None)
    # An index out of range: reading one raises.
    blind = replace(sample, labels=np.where(np.arange(5060) < 60, sample.labels, 99))
    fits = []

    def fit(self, black_box, rows):
        fits.append(self.labels[rows])
        return self.oracle

    monkeypatch.setattr(Sample, "fit", fit)
    assert dict(FAMILY_SETS[family](blind, "svc")).keys() <= names.METHODS.keys()
    assert [len(labels) for labels in fits] == fitted_rows
    assert np.max(fits) < 4


def test_with_the_oracle_all_cover_and_only_the_adaptive_score_covers_hard_rows():
    trials = [
        Trial(Cell("multinomial", 1000, "oracle", family), repetition)
        for family in ("split", "cqc")
        for repetition in range(4)
    ]
    records = pd.DataFrame(record for trial in trials for record in run_trial(trial, None))
    means = records.groupby("method").mean(numeric_only=True)
    np.testing.assert_allclose(means["coverage"].drop(["label", "label_max"]), 0.9, atol=0.025)
    assert means.loc["split", "worst_slab"] > 0.87 > 0.8 > means.loc["hcc", "worst_slab"]
    assert means.loc["split", "x1_high"] > 0.87 > 0.8 > means.loc["hcc", "x1_high"]


def test_mice_keep_their_proteins_with_zero_for_missing():
    table = pd.DataFrame({"AKT_N": [2, np.nan], "Genotype": ["a", "b"], "ELK_N": [1, 3]})
    pool = real.prepare("mice", table, pd.Series(["t", "c"], dtype="category"))
    assert pool.features.tolist() == [[1, -1], [-1, 1]]
    assert pool.labels.tolist() == [1, 0]


def test_images_become_50_standardised_components():
    pixels = pd.DataFrame(np.random.default_rng(0).integers(256, size=(120, 64)))
    pool = real.prepare("mnist", pixels, pd.Series(list("012") * 40, dtype="category"))
    np.testing.assert_allclose(np.cov(pool.features.T, bias=True), np.eye(50), atol=1e-3)
    assert pool.labels.tolist() == [0, 1, 2] * 40


@pytest.mark.parametrize(("dataset", "shape"), [("mice", (1080, 77)), ("mnist", (20_000, 50))])
def test_prepared_files_are_read(dataset, shape):
    pool = real.read_prepared(dataset, shared_file("data"))
    assert pool.features.shape == shape
    sample = draw_sample(dataset, 500, 0, pool)
    assert len(sample.labels[sample.test]) == min(shape[0] - 500, 5000)


def test_the_quadratic_search_finds_the_same_slabs():
    random = np.random.default_rng(0)
    search = random.standard_normal((300, 20)), random.random(300) < 0.8, np.eye(20), 30
    np.testing.assert_allclose(quadratic_search(*search), search_directions(*search)[:, 0])


def test_an_estimate_has_its_standard_error():
    assert estimate(pd.Series([0.8, 1.0, np.nan], name="coverage")) == "0.900 ± 0.100"
    assert estimate(pd.Series([1.5], name="size")) == "1.50"


def test_the_page_shows_the_committed_results():
    results = read_results(page.RESULTS)
    text = page.PAGE.read_text(encoding="utf-8")
    assert page.fill(text, results) == text
    assert page.TABLES.read_text(encoding="utf-8") == full_tables(results)


def test_a_choice_outside_the_grid_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["--datasets", "mice", "--black-boxes", "oracle"])
    assert "no cell" in capsys.readouterr().err


@pytest.mark.slow
def test_the_svc_ends_on_rows_where_its_solver_does_not_converge():
    (record,) = run_trial(Trial(Cell("tree", 1000, "svc", "cv"), 30), None)
    assert record["coverage"] > 0.87


@pytest.mark.slow
def test_a_run_resumes(tmp_path):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=700)
    np.savez(tmp_path / "mnist_pca50.npz", X=random.normal(labels, 1, (4, 700)).T, y=labels)
    options = ["--out", str(tmp_path), "--data", str(tmp_path), "--jobs", "2"]
    options += ["--datasets", "mnist", "--sizes", "500", "--black-boxes", "nnet"]
    store = Store(tmp_path / "prepared.sqlite")

    main([*options, "--minutes", "0"])
    assert not store.records()
    main([*options, "--repetitions", "1"])
    assert {record["method"] for record in store.records()} == set(names.METHODS)
    # A trial that ran again would lose this mark.
    split = [record for record in store.records() if record["family"] == "split"]
    store.add([record | {"cpu_seconds": -1} for record in split])
    main([*options, "--repetitions", "2", "--families", "split"])

    results = read_results(tmp_path / "results.csv.gz")
    assert len(results) == len(names.METHODS) + len(split)
    assert (results["cpu_seconds"] == -1).sum() == len(split)
    assert results["coverage"].between(0.78, 1).all()
    assert "| NNet | Split | 2 |" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert (tmp_path / "mnist-500.png").read_bytes().startswith(b"\x89PNG")
