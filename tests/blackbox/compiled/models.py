"""Data, and one small model for every way in which a step compiles."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from coverset.blackbox.compiled.build import compile_checked
from coverset.blackbox.sklearn.model import SklearnModels
from coverset.blackbox.sklearn.steps import Blend, Calendar
from coverset.blackbox.sklearn.upload.columns import describe
from coverset.tables.table import Table

NUMBERS = ["a", "b", "c", "d"]
STRINGS = ["colour", "town"]


def make_data(seed, *, n_classes=4, gaps=False, strings=False, n_rows=240):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    x = pd.DataFrame(random.normal(y[:, None] * [0.8, -0.5, 0.3, 0], 1), columns=NUMBERS)
    x["b"], x["c"], x["d"] = x["b"].round(1), 1000 + 30 * x["c"], (x["d"] + y / 2).round()
    if strings:
        colours = np.array(["red", "green", "blue", "teal", "pink", "grey"])
        x["colour"] = colours[np.minimum(y + random.geometric(0.7, n_rows) - 1, 5)]
        x["town"] = [f"town {code}" for code in y + 4 * random.integers(11, size=n_rows)]
    if gaps:
        x = x.mask((random.random(x.shape) < 0.1) & (x.columns != "c"))
    return x, y


def fit(estimator, x, y):
    with warnings.catch_warnings(action="ignore"):
        return clone(estimator).fit(x, y)


def table_of(schema, frame):
    values, unseen = np.full(frame.shape, np.nan), {}
    for position, column in enumerate(schema.columns):
        cells = frame.iloc[:, position]
        if column.holds_strings:
            unseen[position] = tuple(sorted(set(cells.dropna()) - set(column.categories)))
            codes = {text: i for i, text in enumerate(column.categories + unseen[position])}
            values[:, position] = [codes.get(cell, np.nan) for cell in cells]
        elif column.kind == "number":
            values[:, position] = cells
    return Table(schema, values, unseen)


def compile_model(model, schema=None, classes=None, sample=None):
    if schema is None:
        schema, classes = describe(model)
    return compile_checked(model, schema, classes, SklearnModels([model], schema, classes), sample)


def program_of(model, schema=None, classes=None, sample=None):
    program, obstacle = compile_model(model, schema, classes, sample)
    assert obstacle is None
    return program


@dataclass
class Case:
    estimator: object
    n_classes: int = 4
    gaps: bool = False
    strings: bool = False

    def data(self, seed):
        return make_data(seed, n_classes=self.n_classes, gaps=self.gaps, strings=self.strings)


def forest():
    return ensemble.RandomForestClassifier(7, min_samples_leaf=2, random_state=0)


def logistic():
    return LogisticRegression(max_iter=30)


def hist(**params):
    return ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=5, **params)


def boosting(**params):
    return ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0, **params)


def scaled(*steps):
    return make_pipeline(pre.StandardScaler(), *steps)


def mlp(activation):
    return scaled(MLPClassifier((19, 5), activation=activation, max_iter=10, random_state=0))


def calibrated(estimator, **params):
    return CalibratedClassifierCV(estimator, cv=2, **params)


def mixed(encoder, *rest, columns=STRINGS, **params):
    numbers = make_pipeline(SimpleImputer(), pre.StandardScaler())
    parts = [("numbers", numbers, NUMBERS), ("encoded", encoder, columns)]
    return Case(make_pipeline(ColumnTransformer(parts, **params), *rest), gaps=True, strings=True)


def one_hot(handle_unknown="ignore", **params):
    return pre.OneHotEncoder(handle_unknown=handle_unknown, **params)


def ordinal(**params):
    return pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, **params)


def imputed(**params):
    return make_pipeline(SimpleImputer(**params), one_hot())


def blend(**params):
    squashed = scaled(pre.FunctionTransformer(np.tanh), KernelRidge(0.1, kernel="rbf", gamma=0.7))
    members = [make_pipeline(forest()), squashed, scaled(LinearSVC())]
    return Blend(members, [0.4, 3.0, 0.5], [0.01, 0, 0], **params)


def dated(*rest):
    """The columns, stretched over some decades on both sides of 1970."""
    return make_pipeline(pre.MinMaxScaler((-1e9, 1e9)), Calendar(), *rest)


LINEAR_SVC = SVC(kernel="linear")

CASES = {
    "tree": Case(DecisionTreeClassifier(random_state=0), gaps=True),
    "stump that never splits": Case(DecisionTreeClassifier(min_samples_split=10**6)),
    "extra tree": Case(ExtraTreeClassifier(random_state=0), gaps=True),
    "forest": Case(forest(), gaps=True),
    "forest of many classes": Case(forest(), n_classes=37),
    "best-first forest": Case(forest().set_params(max_leaf_nodes=20, class_weight="balanced")),
    "extra trees": Case(ensemble.ExtraTreesClassifier(5, random_state=0), n_classes=2, gaps=True),
    "boosting": Case(boosting()),
    "boosting from zero": Case(boosting(init="zero"), n_classes=2),
    "exponential boosting": Case(boosting(loss="exponential"), n_classes=2),
    "histogram": Case(hist(), gaps=True),
    "histogram that never splits": Case(hist().set_params(min_samples_leaf=10**6)),
    "histogram, binary": Case(hist(), n_classes=2),
    "histogram, categories": Case(hist(categorical_features=[*STRINGS, "d"]), 4, True, True),
    "histogram behind an encoder": mixed(ordinal(), hist(categorical_features=[4, 5])),
    "logistic": Case(scaled(logistic())),
    "logistic, binary": Case(logistic(), n_classes=2),
    "logistic of many classes": Case(scaled(logistic()), n_classes=37),
    "logistic, tuned": Case(scaled(LogisticRegressionCV(Cs=2, cv=2))),
    **{f"mlp, {name}": Case(mlp(name)) for name in ("relu", "tanh", "logistic", "identity")},
    "mlp, binary": Case(mlp("relu"), n_classes=2),
    "naive bayes": Case(GaussianNB(), n_classes=11),
    "svc scores": Case(scaled(LINEAR_SVC)),
    "svc": Case(scaled(calibrated(LINEAR_SVC, ensemble=False)), n_classes=5),
    "svc, binary": Case(calibrated(scaled(LINEAR_SVC)), n_classes=2),
    "linear svc": Case(calibrated(scaled(LinearSVC()))),
    "isotonic": Case(calibrated(scaled(LinearSVC()), method="isotonic")),
    "temperature": Case(calibrated(scaled(LinearSVC()), method="temperature")),
    "temperature, binary": Case(calibrated(scaled(LinearSVC()), method="temperature"), 2),
    "calibrated forest": Case(calibrated(forest()), n_classes=2),
    "blend": Case(blend(bias=np.array([0.3, -0.2, 0, 1]))),
    "blend, binary": Case(blend(), n_classes=2),
    "blend, levelled": Case(blend(levelling=0.5, gain=1.7), n_classes=19),
    "tempered forest": Case(Blend([make_pipeline(forest())], [1.6], [0.001]), gaps=True),
    "calendar": Case(dated(forest()), gaps=True),
    "calendar, one-hot": Case(dated(one_hot(), logistic()), gaps=True),
    "search": Case(GridSearchCV(scaled(logistic()), {"logisticregression__C": [1, 2]}, cv=2)),
    "standard": Case(scaled(forest()), gaps=True),
    "standard, uncentred": Case(make_pipeline(pre.StandardScaler(with_mean=False), hist())),
    "min-max": Case(make_pipeline(pre.MinMaxScaler((-1, 2), clip=True), hist()), gaps=True),
    "max-abs": Case(make_pipeline(pre.MaxAbsScaler(clip=True), logistic())),
    "robust": Case(make_pipeline(pre.RobustScaler(), "passthrough", hist()), gaps=True),
    "pca": Case(scaled(PCA(3), forest())),
    "pca, whitened": Case(make_pipeline(PCA(3, whiten=True), logistic())),
    "indicator": Case(
        make_pipeline(SimpleImputer(add_indicator=True), scaled(logistic())), 4, True
    ),
    "imputed marker": Case(make_pipeline(SimpleImputer(missing_values=0), scaled(logistic()))),
    "one-hot": mixed(one_hot(), logistic()),
    "one-hot, strict": mixed(one_hot("error", drop="first"), logistic(), columns=["colour"]),
    "one-hot, dropped": mixed(one_hot(drop="first", sparse_output=False), forest()),
    "one-hot, infrequent": mixed(one_hot("infrequent_if_exist", max_categories=4), logistic()),
    "one-hot, dropped and infrequent": mixed(one_hot(min_frequency=7, drop="first"), logistic()),
    "one-hot of numbers": mixed(one_hot(), logistic(), columns=["d", "b"]),
    "sparse, then scaled": mixed(one_hot(), pre.MaxAbsScaler(), forest(), sparse_threshold=1),
    "sparse svc": mixed(one_hot(), calibrated(LINEAR_SVC), sparse_threshold=1),
    "ordinal": mixed(ordinal(), forest()),
    "ordinal, infrequent": mixed(ordinal(max_categories=4, encoded_missing_value=-2), logistic()),
    "imputed strings": mixed(imputed(strategy="most_frequent", add_indicator=True), logistic()),
    "constant strings": mixed(imputed(strategy="constant", fill_value="none"), logistic()),
    "weights": mixed(one_hot(), logistic(), transformer_weights={"encoded": 0.3}),
    "remainder": Case(
        make_pipeline(
            ColumnTransformer([("x", "drop", ["a"]), ("y", PCA(1), [])], remainder="passthrough"),
            forest(),
        )
    ),
}
