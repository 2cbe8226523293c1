"""Imported once by intake's fork server, so that each child starts with the slow parts done."""

import gc

from sklearn.tree import DecisionTreeClassifier

from coverset.blackbox.sklearn.files.skops_file import dump_model
from coverset.blackbox.sklearn.upload.checks import examine
from coverset.settings import Limits

# The first examination loads the compiled kernels and builds the allow-list.
examine(dump_model(DecisionTreeClassifier().fit([[0], [1]], [0, 1])), Limits.model_construct())
# Or each child's collector would touch, and so copy, every page that it inherits.
gc.freeze()
