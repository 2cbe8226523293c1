import numpy as np
import pytest

from coverset.conformal.copies import bundle_copies, bundle_groups


def bundles(values, labels):
    hashes = np.unique(values, axis=0, return_inverse=True)[1]
    return bundle_copies(values, hashes, labels)


@pytest.mark.parametrize("width", [1, 2, 30])
@pytest.mark.parametrize("resent", ["twice", "a third", "oversampled"])
def test_copies_of_fine_rows_share_a_bundle(width, resent):
    random = np.random.default_rng(width)
    rows = {
        "twice": np.tile(np.arange(400), 2),
        "a third": np.append(np.arange(400), np.arange(130)),
        "oversampled": random.integers(400, size=1500),
    }[resent]
    found = bundles(random.normal(size=(400, width))[rows], random.integers(3, size=400)[rows])
    assert len(set(zip(found, rows, strict=True))) == len(set(rows)) == found.max() + 1


@pytest.mark.parametrize(("width", "levels"), [(2, 2), (3, 4), (9, 2), (2, 25)])
def test_rows_that_repeat_by_nature_stand_alone(width, levels):
    random = np.random.default_rng(0)
    values = random.integers(levels, size=(500, width)).astype(float)
    assert bundles(values, random.integers(2, size=500)) is None


def test_coarse_rows_that_were_sent_twice_go_in_pairs():
    random = np.random.default_rng(0)
    values, labels = random.integers(2, size=(300, 9)).astype(float), random.integers(2, size=300)
    found = bundles(np.tile(values, (2, 1)), np.tile(labels, 2))
    assert np.bincount(found).tolist() == [2] * 300


def test_one_common_row_is_not_crammed_into_one_fold():
    values = np.vstack([np.zeros((100, 5)), np.random.default_rng(0).normal(size=(300, 5))])
    assert bundles(values, np.arange(400) % 3) is None


def test_joined_bundles_part_neither_kind():
    joined = bundle_groups(np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 3]))
    assert joined.tolist() == [0, 0, 0, 0, 1]
