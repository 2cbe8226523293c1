"""A CSV answer, with labels added, is a feedback file."""

from tests.samples import probabilities_model
from tests.servers import ok


def test_every_id_matches(server, name):
    probabilities_model(server, name)
    ids = ["-k2", "+31 6", "@x", "'-k2", "'x", "-3"]
    rows = "ant,bee,cow\n-,-,-\n" + "0.8,0.1,0.1\n" * len(ids)
    answer = server.http.post(
        f"/models/{name}/predict_set/file",
        files={"file": rows.encode()},
        data={"ids": ids},
        headers={"Accept": "text/csv"},
    )
    assert answer.headers["Coverset-Warnings"] == "subheader_skipped"
    header, *lines = answer.text.splitlines()
    assert not [line for line in lines if line.startswith(("-k", "+", "@"))]
    late = "\n".join([f"{header},truth", *(f"{line},ant" for line in lines), "other,[],0,?"])
    path, form = f"/models/{name}/feedback/file", {"label_column": "truth"}
    result = ok(server.http.post(path, files={"file": late.encode()}, data=form))
    assert result["matched"] == len(ids)
    assert [warning["code"] for warning in result["warnings"]] == ["rows_without_label"]
