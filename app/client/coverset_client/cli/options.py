"""Arguments and options that several commands share. Each passes to the client under its name."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

Group = dict[str, Any]

Name = Annotated[str, Argument(help="The model's name.")]
Table = Annotated[
    Path, Argument(exists=True, dir_okay=False, help="CSV, TSV, Excel, Parquet or JSON Lines.")
]
LABEL_COLUMN = Option("--label-column", "-l", help="A name, or a position from 1.")
LabelColumn = Annotated[str, LABEL_COLUMN]


def _option(kind: Any, text: str, *names: str) -> Any:
    return Annotated[kind | None, Option(*names, help=text)]


VERSION: Group = {"version": _option(str, "A version's number or an alias; live by default.")}
FILE: Group = {
    "decimal": _option(Literal[".", ","], "The file's decimal mark."),
    "header": _option(bool, "Whether the file names its columns."),
    "sheet": _option(str, "The Excel sheet to read."),
    "encoding": _option(str, "The file's encoding, such as cp1252."),
}
SETS: Group = {
    "alpha": _option(float, "The miss rate; the version's by default."),
    "allow_empty": _option(bool, "Leave empty sets empty.", "--allow-empty"),
}
CALIBRATION: Group = {
    "alpha": _option(float, "The miss rate to serve by default; 0.1."),
    "score": _option(Literal["aps", "lac", "raps"], "aps by default."),
    "raps_lambda": _option(str, "RAPS's penalty per rank, or auto."),
    "raps_k": _option(int, "The ranks free of RAPS's penalty."),
    "scope": _option(
        Literal["marginal", "label", "label_max", "group"], "Where the promise holds."
    ),
    "group_by": _option(str, "The column for the group scope."),
    "randomization": _option(Literal["hashed", "fresh", "none"], "hashed by default."),
    "seed": _option(int, "Seeds u, the folds and the fits."),
    "confidence": _option(float, "The probability that this very calibration covers 1 − α."),
    "temperature": _option(str, "Rescales the probabilities: a number, or auto."),
    "activate": _option(bool, "Point live at the new version; by default, if that is safe."),
}
APPEND: Group = {
    "mode": _option(Literal["replace", "append"], "append adds to the base version's rows.")
}
REFIT: Group = {
    "estimator": _option(str, 'Such as svc, or {"name": "svc", "params": {"C": 3}}.'),
    "method": _option(
        Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"], "cv_plus by default."
    ),
    "folds": _option(int, "For cv_plus; 10."),
    "groups": _option(str, "Rows with the same value here share a fold.", "--group-column"),
    "ungrouped": _option(bool, "These rows have no groups, though the last had.", "--ungrouped"),
    "exclude": _option(list[str], "A column to remove. Repeat it for more."),
}
SERVER: Group = {
    "url": Annotated[
        str | None, Option(envvar="COVERSET_URL", help="http://127.0.0.1:8000 by default.")
    ],
    "key": Annotated[
        str | None, Option(envvar="COVERSET_KEY", help="The variable keeps it out of `ps`.")
    ],
    "as_json": _option(bool, "Print the answer as JSON.", "--json"),
}
