# Generated from openapi.json by `make generated`. Do not edit.
"""Each command's flags, by the keyword that the client takes them as."""

from typing import Annotated, Any, Literal

from typer import Option

PUSH: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "alpha": Annotated[
        float | None,
        Option(help="The share of sets that may miss their true label. By default, 0.1."),
    ],
    "score": Annotated[
        str | None,
        Option(
            help="How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps. [aps or lac or raps or saps or top_k or auto]"
        ),
    ],
    "raps_lambda": Annotated[
        str | None,
        Option(
            help="The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`. [number or auto]"
        ),
    ],
    "raps_k": Annotated[int | None, Option(help="The ranks free of the penalty; 5.")],
    "saps_lambda": Annotated[float | None, Option(help="The penalty per rank; 0.1.")],
    "scope": Annotated[
        Literal["marginal", "label", "label_max", "group", "difficulty"] | None,
        Option(help="Where the promise holds. By default, marginal."),
    ],
    "group_by": Annotated[str | None, Option(help="The column that holds the groups.")],
    "rare_labels": Annotated[
        Literal["keep", "pool"] | None,
        Option(
            help="Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
        ),
    ],
    "max_error": Annotated[
        float | None,
        Option(help="Adds `decisions`, of which at most this share is wrong. 0 turns it off."),
    ],
    "randomization": Annotated[
        Literal["hashed", "fresh", "none"] | None,
        Option(help="Where each row's number u comes from. By default, hashed."),
    ],
    "seed": Annotated[int | None, Option(help="Seeds u, the folds and the fits. By default, 0.")],
    "confidence": Annotated[
        float | None,
        Option(
            help="For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
        ),
    ],
    "temperature": Annotated[
        str | None,
        Option(
            help="For split: rescales the probabilities, or `auto` to fit it. 1 turns it off. [number or auto]"
        ),
    ],
    "note": Annotated[str | None, Option(help="Why, in your words. The history keeps it.")],
    "activate": Annotated[
        bool | None,
        Option(
            help="Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
        ),
    ],
}
POLICY: dict[str, Any] = {
    "audit_rate": Annotated[
        float | None,
        Option(help="The share of rows with ids to label, whatever was decided for them."),
    ],
    "recalibrate": Annotated[
        str | None,
        Option(help="Recalibrate on the latest labels, at a level that corrects itself. As JSON."),
    ],
    "refit": Annotated[str | None, Option(help="When to train the model again. As JSON.")],
}
CALIBRATE: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "alpha": Annotated[
        float | None,
        Option(help="The share of sets that may miss their true label. By default, 0.1."),
    ],
    "score": Annotated[
        str | None,
        Option(
            help="How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps. [aps or lac or raps or saps or top_k or auto]"
        ),
    ],
    "raps_lambda": Annotated[
        str | None,
        Option(
            help="The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`. [number or auto]"
        ),
    ],
    "raps_k": Annotated[int | None, Option(help="The ranks free of the penalty; 5.")],
    "saps_lambda": Annotated[float | None, Option(help="The penalty per rank; 0.1.")],
    "scope": Annotated[
        Literal["marginal", "label", "label_max", "group", "difficulty"] | None,
        Option(help="Where the promise holds. By default, marginal."),
    ],
    "group_by": Annotated[str | None, Option(help="The column that holds the groups.")],
    "rare_labels": Annotated[
        Literal["keep", "pool"] | None,
        Option(
            help="Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
        ),
    ],
    "max_error": Annotated[
        float | None,
        Option(help="Adds `decisions`, of which at most this share is wrong. 0 turns it off."),
    ],
    "randomization": Annotated[
        Literal["hashed", "fresh", "none"] | None,
        Option(help="Where each row's number u comes from. By default, hashed."),
    ],
    "seed": Annotated[int | None, Option(help="Seeds u, the folds and the fits. By default, 0.")],
    "confidence": Annotated[
        float | None,
        Option(
            help="For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
        ),
    ],
    "temperature": Annotated[
        str | None,
        Option(
            help="For split: rescales the probabilities, or `auto` to fit it. 1 turns it off. [number or auto]"
        ),
    ],
    "note": Annotated[str | None, Option(help="Why, in your words. The history keeps it.")],
    "activate": Annotated[
        bool | None,
        Option(
            help="Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
        ),
    ],
    "mode": Annotated[
        Literal["replace", "append"] | None,
        Option(help="`append` adds the rows to those that the base version stores."),
    ],
    "shift": Annotated[
        Literal["label", "covariate"] | None,
        Option(
            help="Reweigh the rows to `target`, whose mix of classes (`label`) or of rows (`covariate`) is another. Nothing is then proven. It is not inherited."
        ),
    ],
    "target": Annotated[
        str | None, Option(help="For `shift`: unlabelled rows as they now come. As JSON.")
    ],
    "target_file": Annotated[str | None, Option(help="For `shift`, in place of `target`.")],
}
REFIT: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "alpha": Annotated[
        float | None,
        Option(help="The share of sets that may miss their true label. By default, 0.1."),
    ],
    "score": Annotated[
        str | None,
        Option(
            help="How a label's plausibility is measured, or `auto` for the smallest sets. By default, aps. [aps or lac or raps or saps or top_k or auto]"
        ),
    ],
    "raps_lambda": Annotated[
        str | None,
        Option(
            help="The penalty per rank; 0.01. For split, `auto` tunes it and `raps_k`. [number or auto]"
        ),
    ],
    "raps_k": Annotated[int | None, Option(help="The ranks free of the penalty; 5.")],
    "saps_lambda": Annotated[float | None, Option(help="The penalty per rank; 0.1.")],
    "scope": Annotated[
        Literal["marginal", "label", "label_max", "group", "difficulty"] | None,
        Option(help="Where the promise holds. By default, marginal."),
    ],
    "group_by": Annotated[str | None, Option(help="The column that holds the groups.")],
    "rare_labels": Annotated[
        Literal["keep", "pool"] | None,
        Option(
            help="Labels with too few rows: `keep` them in every set, the default, or `pool` their rows."
        ),
    ],
    "max_error": Annotated[
        float | None,
        Option(help="Adds `decisions`, of which at most this share is wrong. 0 turns it off."),
    ],
    "randomization": Annotated[
        Literal["hashed", "fresh", "none"] | None,
        Option(help="Where each row's number u comes from. By default, hashed."),
    ],
    "seed": Annotated[int | None, Option(help="Seeds u, the folds and the fits. By default, 0.")],
    "confidence": Annotated[
        float | None,
        Option(
            help="For split: the probability that this very calibration covers 1 − α, and keeps to `max_error`. 0 turns it off."
        ),
    ],
    "temperature": Annotated[
        str | None,
        Option(
            help="For split: rescales the probabilities, or `auto` to fit it. 1 turns it off. [number or auto]"
        ),
    ],
    "note": Annotated[str | None, Option(help="Why, in your words. The history keeps it.")],
    "activate": Annotated[
        bool | None,
        Option(
            help="Whether to point `live` at the new version. Left out, it is, unless someone moved `live` meanwhile, the labels were picked, or the sets are needlessly large."
        ),
    ],
    "mode": Annotated[
        Literal["replace", "append"] | None,
        Option(help="`append` adds the rows to those that the base version stores."),
    ],
    "method": Annotated[
        Literal["split", "cv_plus", "jackknife_plus", "jackknife_minmax"] | None,
        Option(help="`cv_plus` by default."),
    ],
    "folds": Annotated[int | None, Option(help="For `cv_plus`; 10.")],
    "estimator": Annotated[
        str | None,
        Option(
            help='By default the base version\'s, or `auto` for a new model. Such as svc, or {"name": "svc", "params": {"C": 3}}.'
        ),
    ],
    "exclude": Annotated[list[str] | None, Option(help="Columns to remove. Repeat it for more.")],
    "group_column": Annotated[
        str | None, Option(help="Rows with the same value here share a fold. It is no feature.")
    ],
    "ungrouped": Annotated[
        bool | None, Option("--ungrouped", help="These rows have no groups, though the last had.")
    ],
    "column_kinds": Annotated[
        str | None,
        Option(help="Kinds by column name, where the guess would be wrong. Inherited. As JSON."),
    ],
    "weight_column": Annotated[str | None, Option(help="Holds the weights. It is no feature.")],
}
PREDICT: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "alpha": Annotated[float | None, Option(help="The miss rate; the version's by default.")],
    "allow_empty": Annotated[
        bool | None, Option("--allow-empty", help="Leave empty sets empty, as the paper does.")
    ],
    "max_error": Annotated[
        float | None,
        Option(help="Adds `decisions`, with at most this share wrong; the version's by default."),
    ],
    "include": Annotated[
        list[str] | None,
        Option(
            help="Extras to return. Matrices are in `classes` order. One of probabilities, p_values, u, typicality. Repeat it for more."
        ),
    ],
}
EVALUATE: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "alpha": Annotated[float | None, Option(help="The miss rate; the version's by default.")],
    "allow_empty": Annotated[
        bool | None, Option("--allow-empty", help="Leave empty sets empty, as the paper does.")
    ],
    "max_error": Annotated[
        float | None,
        Option(help="Adds `decisions`, with at most this share wrong; the version's by default."),
    ],
    "by": Annotated[
        list[str] | None,
        Option(
            help="Columns to break coverage down by. The model need not use them. Repeat it for more."
        ),
    ],
    "seed": Annotated[int | None, Option(help="Seeds the search for the worst slab.")],
    "new_labels": Annotated[
        bool | None,
        Option(
            "--new-labels", help="Take labels that the model lacks, and count their rows as missed."
        ),
    ],
}
FEEDBACK: dict[str, Any] = {
    "decimal": Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")],
    "header": Annotated[bool | None, Option(help="Whether the file names its columns.")],
    "sheet": Annotated[str | None, Option(help="The Excel sheet to read.")],
    "encoding": Annotated[str | None, Option(help="The text encoding, such as cp1252.")],
    "new_labels": Annotated[
        bool | None,
        Option(
            "--new-labels",
            help="Take labels that no version knows, and count their rows as missed.",
        ),
    ],
}
FROM_FEEDBACK: dict[str, Any] = {
    "latest": Annotated[int | None, Option(help="The newest N alone.")],
    "since": Annotated[str | None, Option(help="Since. Such as 2026-03-01 or 2026-03-01T12:00Z.")],
    "until": Annotated[str | None, Option(help="Until. Such as 2026-03-01 or 2026-03-01T12:00Z.")],
    "random_sample": Annotated[
        bool | None,
        Option("--random-sample", help="Declare that the rows with labels were picked at random."),
    ],
    "audited": Annotated[
        bool | None, Option("--audited", help="Only the rows that were picked for an audit.")
    ],
    "unseen": Annotated[
        bool | None,
        Option(
            "--unseen", help="Only rows that the base version has neither trained on nor stored."
        ),
    ],
}
