"""Runs beside the package `sdk`, which openapi-python-client has generated."""

import json
import sys
import time
from pathlib import Path

from sdk import Client, models
from sdk.api.calibration import calibrate
from sdk.api.jobs import get_job, refit
from sdk.api.models import create_version_file
from sdk.api.prediction import predict_set
from sdk.types import File

url, name = sys.argv[1:]
data = json.loads(Path("data.json").read_text())

with Client(url) as client, Path("model.skops").open("rb") as file:
    form = models.ModelUpload(model=File(file, "model.skops"))
    uploaded = create_version_file.sync(name, client=client, body=form)
    calibrated = calibrate.sync(name, client=client, body=models.CalibrateRequest(**data))
    answer = predict_set.sync(name, client=client, body=models.PredictRequest(rows=data["rows"]))
    job = refit.sync(name, client=client, body=models.RefitRequest(**data, folds=2))
    while job.finished_at is None:
        time.sleep(0.1)
        job = get_job.sync(job.id, client=client)
    problem = predict_set.sync(name, client=client, body=models.PredictRequest(rows=[[1]]))

seen = {
    "uploaded": uploaded.version,
    "calibrated": [calibrated.version, calibrated.n],
    "sets": answer.sets,
    "job": [job.status, job.version],
    "error": [problem.status, problem.code],
}
print(json.dumps(seen))
