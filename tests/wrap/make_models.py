"""Run in a model's own environment: saves models, and what each says of the rows with no HTTP."""

import json
import sys
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler


def pipeline(strength=1.0):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    sites = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    columns = make_column_transformer((sites, ["site"]), remainder=numbers)
    return make_pipeline(columns, LogisticRegression(C=strength))


def main(library):
    rows, new = pd.read_csv("train.csv"), pd.read_csv("new.csv")
    labels = rows.pop("fault")
    models = {"model": pipeline().fit(rows, labels)}
    if library == "mlflow":
        import mlflow.sklearn

        mlflow.sklearn.save_model(
            models["model"],
            "model",
            signature=mlflow.models.infer_signature(rows),
            pip_requirements=[],
            serialization_format="cloudpickle",
        )
    else:
        joblib.dump(models["model"], "model.joblib")
        models["next"] = pipeline(0.01).fit(rows, labels)
        joblib.dump(models["next"], "next.joblib")
        features = FunctionTransformer(lambda X: np.c_[X.vibration, X.site.str.len()])
        models["lambda"] = make_pipeline(features, LogisticRegression()).fit(rows, labels)
        Path("lambda.pkl").write_bytes(cloudpickle.dumps(models["lambda"]))
    expected = {name: model.predict_proba(new).tolist() for name, model in models.items()}
    Path("expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main(sys.argv[1])
