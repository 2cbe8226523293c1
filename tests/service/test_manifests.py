import joblib
import pytest
from sklearn.linear_model import LogisticRegression

from coverset.service import manifests
from tests.samples import as_csv, blobs
from tests.servers import Server, ok


def test_manifests_are_imported_once_and_again_when_they_change(tmp_path):
    folder = tmp_path / "models"
    folder.mkdir()
    training = blobs(100, 0)
    joblib.dump(LogisticRegression().fit(training["rows"], training["labels"]), folder / "m.joblib")

    def write_rows(seed):
        (folder / "rows.csv").write_bytes(as_csv(["a", "b", "c"], **blobs(60, seed)))

    write_rows(1)
    rows = 'file = "rows.csv"\nlabel_column = "label"\n'
    trained = f'{rows}folds = 3\n[estimator]\nname = "naive_bayes"\n'
    manifests = {
        "fitted": f'model = "m.joblib"\n{rows}alpha = 0.2\n',
        "trained": f"alpha = 0.3\n{trained}",
        "steady": 'dataset = "wine"\nestimator = "naive_bayes"\nmethod = "split"\n',
        "typo": f"{rows}alhpa = 0.2\n",
        "lost": 'file = "nowhere.csv"\nlabel_column = 4\n',
        "broken": "alpha = = 1",
    }
    for name, text in manifests.items():
        (folder / f"{name}.toml").write_text(text)

    def live(server):
        models = ok(server.http.get("/models"))["models"]
        newest = {model["name"]: model["versions"][-1] for model in models}
        assert all(model["aliases"]["live"] == len(model["versions"]) for model in models)
        return {name: (each["version"], each["alpha"]) for name, each in newest.items()}

    with Server(folder) as server:
        assert live(server) == {"fitted": (1, 0.2), "trained": (1, 0.3), "steady": (1, 0.1)}
        assert ok(server.post("fitted", "predict_set", rows=[[5, 0, 0]]))["sets"] == [["ant"]]
        failed = ok(server.http.get("/readyz"))["failed_manifests"]
        assert failed == ["broken.toml", "lost.toml", "typo.toml"]
        reasons = {each.get("manifest"): each.get("reason") for each in server.events()}
        assert "alhpa" in reasons["typo.toml"]
        assert "nowhere.csv" in reasons["lost.toml"]
        assert "line 1" in reasons["broken.toml"]

        server.stop()
        write_rows(2)
        (folder / "trained.toml").write_text(trained)
        (folder / "steady.toml").write_text(f"# A remark.\n{manifests['steady']}")
        server.start()
        assert live(server) == {"fitted": (2, 0.2), "trained": (2, 0.1), "steady": (1, 0.1)}


@pytest.mark.parametrize(
    ("manifest", "meaning"),
    [
        (
            {
                "activate": False,
                "model": "m.skops",
                "file": "f.csv",
                "scope": "label",
                "alpha": 0.2,
            },
            '{"alpha":0.2,"scope":"label","file":"f.csv","model":"m.skops","activate":false}',
        ),
        (
            {"group_column": 3, "file": "f.csv", "activate": True, "folds": 5, "estimator": "knn"},
            '{"folds":5,"estimator":{"name":"knn"},"file":"f.csv","group_column":3}',
        ),
    ],
)
def test_an_unchanged_manifest_keeps_its_stored_fingerprint(manifest, meaning):
    kind = manifests._Fitted if "model" in manifest else manifests._Trained
    assert manifests._meaning(kind.model_validate(manifest), manifest).decode() == meaning
