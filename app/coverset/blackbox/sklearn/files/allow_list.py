"""The types and functions that a model file may name.

skops has a loader for each kind of object, and some loaders call the name that they are given.
So each name is allowed for one loader only. Nothing here reads a file or runs text as code.
"""

from functools import cache

import numpy as np
import scipy.special
import sklearn.feature_selection
import sklearn.gaussian_process.kernels
import sklearn.metrics
import sklearn.model_selection
from sklearn.utils import all_estimators

CHECK_ARRAY = "sklearn.utils.validation.check_array"
PANDAS_NA = "pandas.api.typing.NAType"


def _within(module: str, names: str) -> set[str]:
    return {f"{module}.{name}" for name in names.split()}


def _path(value: type) -> str:
    return f"{value.__module__}.{value.__name__}"


def _public(module: object) -> list[type]:
    return [value for name, value in vars(module).items() if name[0] != "_" and callable(value)]


def _objects() -> set[str]:
    kernels = sklearn.gaussian_process.kernels
    return (
        {_path(cls) for _, cls in all_estimators() if cls.__module__.startswith("sklearn.")}
        | {_path(cls) for cls in _public(kernels) if hasattr(cls, "is_stationary")}
        | {_path(cls) for cls in _public(sklearn.model_selection) if hasattr(cls, "get_n_splits")}
        | _within("sklearn.impute._iterative", "IterativeImputer")
        | _within(
            "sklearn.model_selection._search_successive_halving",
            "HalvingGridSearchCV HalvingRandomSearchCV _SubsampleMetaSplitter",
        )
        | _within("sklearn.model_selection._split", "_CVIterableWrapper")
        | _within(
            "sklearn.calibration", "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling"
        )
        | _within("sklearn.compose._column_transformer", "make_column_selector")
        | _within("sklearn.multiclass", "_ConstantPredictor")
        | _within("sklearn.gaussian_process._gpc", "_BinaryGaussianProcessClassifierLaplace")
        | _within("sklearn.ensemble._hist_gradient_boosting.binning", "_BinMapper")
        | _within("sklearn.ensemble._hist_gradient_boosting.predictor", "TreePredictor")
        | _within("sklearn.neural_network._stochastic_optimizers", "AdamOptimizer SGDOptimizer")
        | _within("sklearn.neighbors._kd_tree", "KDTree")
        | _within("sklearn.neighbors._ball_tree", "BallTree")
        | {
            f"sklearn.metrics._dist_metrics.{metric}Distance64"
            for metric in (
                *("Euclidean", "SEuclidean", "Manhattan", "Chebyshev", "Minkowski", "Mahalanobis"),
                *("Hamming", "Canberra", "BrayCurtis", "Jaccard", "Dice", "Haversine"),
            )
        }
        | _within(
            "sklearn.metrics._scorer", "_Scorer _CurveScorer _PassthroughScorer _MultimetricScorer"
        )
        | _within("sklearn.utils._metadata_requests", "MetadataRequest MethodMetadataRequest")
        | _within(
            "sklearn._loss.link",
            "Interval IdentityLink LogLink LogitLink HalfLogitLink MultinomialLogit",
        )
        | _within(
            "sklearn._loss.loss",
            "HalfBinomialLoss HalfMultinomialLoss ExponentialLoss HalfSquaredError AbsoluteError "
            "PinballLoss HuberLoss HalfPoissonLoss HalfGammaLoss",
        )
        | _within("sklearn.cluster._bisect_k_means", "_BisectingTree")
        | _within("scipy.interpolate._bsplines", "BSpline")
        | {PANDAS_NA}
        | _within("coverset.blackbox.sklearn.steps", "Blend Calendar Ngrams")
        | _within("xgboost.sklearn", "XGBClassifier XGBRFClassifier")
        | _within("xgboost.core", "Booster")
        | _within("xgboost.callback", "EarlyStopping EvaluationMonitor")
        | _within("coverset.blackbox.boosters.xgboost_model", "XGBoostModel")
        | _within("coverset.blackbox.boosters.lightgbm_model", "LightGBMModel")
        | _within("coverset.blackbox.boosters.catboost_model", "CatBoostModel")
        | _within("lightgbm.sklearn", "LGBMClassifier")
        | _within("lightgbm.basic", "Booster")
    )


def _functions() -> set[str]:
    ufuncs = {
        f"{module}.{value.__name__}"
        for package, modules in (
            (np, ("numpy", "numpy._core._multiarray_umath")),
            (scipy.special, ("scipy.special", "scipy.special._ufuncs")),
        )
        for value in vars(package).values()
        if isinstance(value, np.ufunc)
        for module in modules
    }
    scores = _public(sklearn.metrics) + _public(sklearn.feature_selection)
    return (
        ufuncs
        | _within("numpy", "clip nan_to_num round ravel reshape squeeze mean median max min")
        | {
            _path(score)
            for score in scores
            if score.__name__.endswith(("_score", "_loss", "_error", "_classif", "_regression"))
        }
        | _within("sklearn.feature_selection._univariate_selection", "chi2")
        | _within("sklearn.metrics._classification", "matthews_corrcoef")
        | _within("sklearn.cluster._kmeans", "_kmeans_single_lloyd _kmeans_single_elkan")
        | _within("scipy._lib.array_api_compat.numpy._aliases", "asarray")
        | {CHECK_ARRAY}
    )


@cache
def allowed_names() -> dict[str, set[str]]:
    """For each skops loader, the names that it may be given."""
    scalars = {_path(scalar) for scalar in np.sctypeDict.values()}
    return {
        "JsonNode": {"builtins.str"},
        "ListNode": {"builtins.list"},
        "SetNode": {"builtins.set"},
        "TupleNode": {"builtins.tuple", "sklearn.impute._iterative._ImputerTriplet"},
        "DictNode": {"builtins.dict", "collections.OrderedDict", "sklearn.utils._bunch.Bunch"},
        "DefaultDictNode": {"collections.defaultdict"},
        "SliceNode": {"builtins.slice"},
        "BytesNode": {"builtins.bytes"},
        "BytearrayNode": {"builtins.bytearray"},
        "ConstructorFromReduceNode": _within("builtins", "range frozenset"),
        "TypeNode": scalars
        | _within("builtins", "int float str bool object list dict")
        | _within("numpy", "number integer floating")
        | _within("collections", "OrderedDict"),
        "NdArrayNode": scalars | {"numpy.ndarray"},
        "MaskedArrayNode": {"numpy.ma.MaskedArray"},
        "DTypeNode": {"numpy.dtype"},
        "RandomStateNode": {"numpy.random.mtrand.RandomState"},
        "RandomGeneratorNode": {"numpy.random._generator.Generator"},
        "SparseMatrixNode": {
            f"scipy.sparse._{order}.{order}_{kind}"
            for order in ("csr", "csc")
            for kind in ("matrix", "array")
        },
        "TreeNode": {"sklearn.tree._tree.Tree"},
        "LossNode": _within(
            "sklearn._loss._loss",
            "CyHalfBinomialLoss CyHalfMultinomialLoss CyExponentialLoss CyHalfSquaredError "
            "CyAbsoluteError CyPinballLoss CyHuberLoss CyHalfPoissonLoss CyHalfGammaLoss",
        )
        | _within(
            "sklearn.linear_model._sgd_fast",
            "Hinge SquaredHinge ModifiedHuber EpsilonInsensitive SquaredEpsilonInsensitive",
        ),
        "PartialNode": {"functools.partial"},
        "FunctionNode": _functions(),
        "ObjectNode": _objects(),
    }
