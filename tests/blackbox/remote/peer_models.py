"""Run in a peer's own environment: fits two models, and saves them as that peer serves them."""

import json
import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


def save_for_mlserver(folder, model, _):
    folder.mkdir()
    joblib.dump(model, folder / "model.joblib")
    settings = {"name": folder.name, "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(json.dumps(settings))


def save_for_mlflow(folder, model, rows):
    import mlflow.sklearn
    from mlflow.models import infer_signature

    mlflow.sklearn.save_model(
        model,
        folder,
        signature=infer_signature(rows),
        pyfunc_predict_fn="predict_proba",
        pip_requirements=[],
        serialization_format="cloudpickle",
    )


def main(peer, folder):
    data = json.loads((folder / "data.json").read_text())
    frame = pd.DataFrame(data["records"])
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    save, expected = {"mlserver": save_for_mlserver, "mlflow": save_for_mlflow}[peer], {}
    for name, model, rows in [
        ("tensor", LogisticRegression(), frame[["a", "b", "c"]].to_numpy()),
        ("columns", make_pipeline(encoder, LogisticRegression()), frame),
    ]:
        save(folder / name, model.fit(rows[:200], data["labels"][:200]), rows)
        expected[name] = model.predict_proba(rows).tolist()
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
