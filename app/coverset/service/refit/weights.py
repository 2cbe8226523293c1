"""The sample weights of a refit."""

import numpy as np

from coverset.errors import InvalidInput, ResultWarning, quote
from coverset.registry.records import Training
from coverset.service.options import RefitOptions
from coverset.storage.packing import LabelledRows


def check_weights(
    new: LabelledRows, every: LabelledRows, options: RefitOptions, last: Training
) -> list[ResultWarning]:
    """`every` is the `new` rows, after any stored ones that they are appended to."""
    if options.weight_column and new.weights is None:
        problem = f"`weight_column` is {quote(options.weight_column)}, which is no column."
        raise InvalidInput(problem, field="weight_column")
    if every.weights is not None and len(np.unique(every.labels[every.weights > 0])) < 2:
        raise InvalidInput("The rows of at least two labels need a weight above 0.")
    # Unlike groups, weights do not bear on coverage, so rows without them are no error.
    if new.weights is None and last.weighted:
        where = f" from the column {quote(last.weight_column)}" if last.weight_column else ""
        message = (
            f"The last refit had weights{where}, and these rows have none, so each counts as 1. "
            "To weigh them, send `weights` or `weight_column`."
        )
    elif new.weights is not None and len(every) > len(new) and not last.weighted:
        message = "The stored rows have no weights, so each counts as 1 beside the new ones."
    else:
        return []
    return [ResultWarning("rows_without_weights", message)]
