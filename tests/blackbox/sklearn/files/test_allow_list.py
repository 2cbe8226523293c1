"""Every classifier and common transformer survives a file, and answers as it did before."""

import numpy as np
import pytest
import scipy.stats
from sklearn import ensemble, model_selection, multiclass, semi_supervised
from sklearn.calibration import CalibratedClassifierCV
from sklearn.experimental import enable_halving_search_cv, enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import RFE, SelectFromModel, SelectKBest, chi2, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import all_estimators

from tests.blackbox.samples import fit, numbers, served

LINEAR = LogisticRegression()
PAIR = [("linear", LINEAR), ("tree", DecisionTreeClassifier())]
WRAPPERS = {
    "VotingClassifier": ensemble.VotingClassifier(PAIR, voting="soft"),
    "StackingClassifier": ensemble.StackingClassifier(PAIR, cv=2),
    "OneVsRestClassifier": multiclass.OneVsRestClassifier(LINEAR),
    "OneVsOneClassifier": multiclass.OneVsOneClassifier(LINEAR),
    "OutputCodeClassifier": multiclass.OutputCodeClassifier(LINEAR, code_size=4, random_state=0),
    "SelfTrainingClassifier": semi_supervised.SelfTrainingClassifier(LINEAR),
    "FixedThresholdClassifier": model_selection.FixedThresholdClassifier(LINEAR),
    "TunedThresholdClassifierCV": model_selection.TunedThresholdClassifierCV(
        LINEAR, cv=2, thresholds=3
    ),
}
SEVERAL_OUTPUTS = {"ClassifierChain", "MultiOutputClassifier"}
SMALL = {"n_estimators": 3, "max_iter": 5, "n_components": 2, "n_clusters": 2, "n_quantiles": 10}
# They take labels, text, a kernel matrix or other steps; and skops cannot write Birch.
NOT_FOR_NUMBERS = {
    *("LabelBinarizer", "LabelEncoder", "MultiLabelBinarizer", "IsotonicRegression", "Birch"),
    *("DictVectorizer", "FeatureHasher", "HashingVectorizer", "PatchExtractor", "KernelCenterer"),
    *("ColumnTransformer", "FeatureUnion", "RFE", "RFECV", "SelectFromModel", "SparseCoder"),
    *("SequentialFeatureSelector", "StackingClassifier", "StackingRegressor", "TSNE"),
    *("VotingClassifier", "VotingRegressor", "CCA", "PLSCanonical", "PLSRegression", "PLSSVD"),
    "MissingIndicator",
}
# These fail on a single row in scikit-learn itself.
NOT_FOR_NUMBERS |= {"SparsePCA", "MiniBatchSparsePCA"}


def small(cls):
    estimator = cls()
    return estimator.set_params(**{k: v for k, v in SMALL.items() if k in estimator.get_params()})


def check_round_trip(estimator, classes=3):
    values, labels = numbers(classes=classes)
    fit(estimator, values, labels)
    _, predict = served(estimator)
    if hasattr(estimator, "predict_proba"):
        expected = np.vstack([estimator.predict_proba(row[None]) for row in values[:6]])
        np.testing.assert_allclose(predict(values[:6]), expected, atol=1e-6)
    else:
        np.testing.assert_array_equal(predict(values).argmax(axis=1), estimator.predict(values))


@pytest.mark.filterwarnings("ignore:Class PassiveAggressiveClassifier is deprecated")
@pytest.mark.parametrize(
    ("name", "cls"), [e for e in all_estimators("classifier") if e[0] not in SEVERAL_OUTPUTS]
)
def test_every_classifier(name, cls):
    if name in WRAPPERS:
        check_round_trip(WRAPPERS[name], classes=2 if "Threshold" in name else 3)
    else:
        check_round_trip(cls() if name == "LinearDiscriminantAnalysis" else small(cls))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "cls", [cls for name, cls in all_estimators("transformer") if name not in NOT_FOR_NUMBERS]
)
def test_every_transformer(cls):
    check_round_trip(make_pipeline(small(cls), DecisionTreeClassifier()))


GRID = {"C": [0.1, 1]}


@pytest.mark.parametrize(
    "estimator",
    [
        model_selection.GridSearchCV(LINEAR, GRID, cv=model_selection.KFold(2), scoring="f1_macro"),
        model_selection.GridSearchCV(
            LINEAR, GRID, cv=2, scoring=["neg_log_loss", "accuracy"], refit="accuracy"
        ),
        model_selection.HalvingGridSearchCV(LINEAR, GRID, cv=2),
        model_selection.RandomizedSearchCV(
            LINEAR, {"C": scipy.stats.loguniform(0.1, 10)}, n_iter=2, cv=2
        ),
        CalibratedClassifierCV(SVC(), method="isotonic", cv=2),
        CalibratedClassifierCV(SVC(), method="temperature", ensemble=False, cv=2),
        CalibratedClassifierCV(FrozenEstimator(LogisticRegression().fit(*numbers()))),
        ensemble.VotingClassifier(PAIR, voting="hard"),
        SVC(decision_function_shape="ovo", break_ties=False),
        SGDClassifier(loss="log_loss"),
        KNeighborsClassifier(algorithm="ball_tree", metric="manhattan"),
        KNeighborsClassifier(algorithm="brute", metric="cosine"),
        make_pipeline(FunctionTransformer(np.log1p), SelectKBest(chi2, k=2), LINEAR),
        make_pipeline(SelectKBest(mutual_info_classif, k=2), LINEAR),
        make_pipeline(RFE(LINEAR), SelectFromModel(LINEAR), LogisticRegression()),
        make_pipeline("passthrough", make_union(StandardScaler(), FunctionTransformer()), LINEAR),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_compositions(estimator):
    check_round_trip(estimator)
