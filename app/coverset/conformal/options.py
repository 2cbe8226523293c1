"""The names of the statistical choices."""

from typing import Literal

ScoreName = Literal["aps", "lac", "raps"]
Method = Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"]
Scope = Literal["marginal", "label", "label_max", "group"]
Randomization = Literal["hashed", "fresh", "none"]
