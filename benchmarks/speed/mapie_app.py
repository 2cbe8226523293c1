"""The peer: MAPIE behind FastAPI, as lean as it goes. No validation, metrics, log or thread hop."""

import os
from itertools import compress

import joblib
import numpy as np
import orjson
import pandas as pd
from fastapi import FastAPI, Request, Response

# For each name: a conformalized classifier, its classes, and the options of its `predict_set`.
MODELS = joblib.load(os.environ["MAPIE_MODELS"])

app = FastAPI()


@app.post("/models/{name}/predict_set")
async def predict_set(request: Request) -> Response:
    classifier, classes, options = MODELS[request.path_params["name"]]
    body = orjson.loads(await request.body())
    rows = np.array(body["rows"]) if "rows" in body else pd.DataFrame(body["records"])
    _, masks = classifier.predict_set(rows, {"include_last_label": "randomized"}, **options)
    sets = [list(compress(classes, mask)) for mask in masks[:, :, 0].tolist()]
    return Response(orjson.dumps({"sets": sets}), media_type="application/json")
