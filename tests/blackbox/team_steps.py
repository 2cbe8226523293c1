"""Steps as a team writes them for itself."""

from os import getcwd  # noqa: F401

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin


class Stateless(TransformerMixin, BaseEstimator):
    def fit(self, rows, labels=None):
        return self


class AgePerFloor(Stateless):
    def transform(self, rows):
        return rows.assign(ratio=rows["age"] / rows["floor"]).drop(columns="floor")


class Picked(Stateless):
    def transform(self, rows):
        return np.column_stack([rows[["age", "floor"]], rows.city.str.len()])


class WithSquare(Stateless):
    def transform(self, rows):
        return np.column_stack([rows, rows[:, 0] ** 2])


class Frequency(TransformerMixin, BaseEstimator):
    def fit(self, rows, labels=None):
        self.shares_ = rows["city"].value_counts(normalize=True)
        return self

    def transform(self, rows):
        return rows.assign(city=rows["city"].map(self.shares_).fillna(0))


def shouted(rows):
    return rows.assign(city=rows["city"].str.upper())
