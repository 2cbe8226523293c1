import re
from pathlib import Path

from coverset.blackbox.sklearn.files.skops_file import load_model
from coverset.blackbox.sklearn.upload.columns import describe

PAGE = (Path(__file__).parents[3] / "docs/guides/models.md").read_text(encoding="utf-8")


def test_the_example_writes_a_model_that_loads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], {})
    schema, classes = describe(load_model(Path("wine.skops").read_bytes()))
    assert (schema.names[0], classes) == ("alcohol", (0, 1, 2))
