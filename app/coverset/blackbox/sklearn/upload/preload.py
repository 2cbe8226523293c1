"""Imported once by the fork server, so that each child starts with the slow parts done."""

import gc

from sklearn.tree import DecisionTreeClassifier

from coverset.blackbox.sklearn.upload.checks import check_model
from coverset.export import to_skops
from coverset.settings import Limits

# The first check loads the compiled kernels and builds the allow-list.
check_model(to_skops(DecisionTreeClassifier().fit([[0], [1]], [0, 1])), Limits.model_construct())
# Or each child's collector would touch, and so copy, every page that it inherits.
gc.freeze()
