"""The names of the statistical choices."""

from typing import Literal, get_args

Method = Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"]
# Which rows are counted for a label.
Counted = Literal["marginal", "label", "label_max", "group"]
Scope = Literal[Counted, "difficulty"]
Randomization = Literal["hashed", "fresh", "none"]


def check_name(option: str, name: object, names: object) -> None:
    """Refuse a `name` that is not one of the `Literal` type `names`."""
    if name not in get_args(names):
        raise ValueError(f"There is no {option} {name!r}. Use one of {', '.join(get_args(names))}.")
