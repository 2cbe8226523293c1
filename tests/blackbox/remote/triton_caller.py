"""Run where tritonclient is installed: calls a model in each way, and prints what came back."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype


def tensor(name, values, binary=True):
    given = triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype))
    return given.set_data_from_numpy(values, binary_data=binary)


def main(address, model, records):
    client = triton.InferenceServerClient(address)
    columns = {name: np.array([each[name] for each in records]) for name in records[0]}
    columns["colour"] = columns["colour"].astype(object)
    names = [each["name"] for each in client.get_model_metadata(model)["inputs"]]
    report = {
        "up": client.is_server_live() and client.is_server_ready(),
        "server": client.get_server_metadata()["name"],
        "ready": [client.is_model_ready(model, version) for version in ("", "1", "9")],
        "sets": [],
    }
    for binary in (True, False):
        if names == ["rows"]:
            inputs = [tensor("rows", np.column_stack([columns[name] for name in "abc"]), binary)]
        else:
            inputs = [tensor(name, columns[name], binary) for name in names]
        named = [triton.InferRequestedOutput(name, binary) for name in ("classes", "sets")]
        for outputs in (None, named):
            result = client.infer(model, inputs, "1", outputs, "r1", parameters={"alpha": 0.2})
            classes = result.as_numpy("classes").astype(str)
            report["sets"].append([classes[row].tolist() for row in result.as_numpy("sets")])
    try:
        client.infer(model, inputs, parameters={"alpha": 2})
    except InferenceServerException as error:
        report["error"] = str(error)
    print(json.dumps(report))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.load(sys.stdin))
