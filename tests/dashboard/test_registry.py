"""The list of models, from empty to long, on a server that needs keys."""

import pytest
from playwright.sync_api import expect

from tests.samples import outputs, probabilities_model
from tests.servers import Server, ok

pytestmark = pytest.mark.slow

ADMIN, READER = "admin-key-for-these-tests", "predict-key-for-these-tests"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded") / "models"
    with Server(folder, key=ADMIN, admin_keys=ADMIN, predict_keys=READER) as running:
        yield running


@pytest.fixture
def server(guarded):
    for model in ok(guarded.http.get("/models"))["models"]:
        ok(guarded.http.delete(f"/models/{model['name']}"), 204)
    return guarded


def give_key(visitor, key):
    visitor.field("API key").fill(key)
    visitor.answer("Use key")


def test_from_an_empty_registry_to_a_refitted_model(server, visitor, page, examples):
    visitor.open()
    give_key(visitor, ADMIN)
    expect(page.get_by_role("heading", level=1)).to_have_text("Add your first model")
    visitor.drop((examples / "train.csv").read_bytes())
    visitor.field("Label column").fill("fault")
    visitor.field("Model name").fill("pumps")
    visitor.field("Estimator").select_option("logistic_regression")
    visitor.press("Train")
    expect(page.get_by_role("progressbar", name="Models fitted")).to_be_visible()
    expect(page.get_by_text("It went live.")).to_be_visible()
    visitor.press("Train")
    expect(page.get_by_role("alert")).to_contain_text("There is a model named pumps already")
    page.get_by_role("link", name="Open version 1").click()
    expect(visitor.card("About version 1")).to_contain_text("CV+, 10 models")

    visitor.tab("Try a row")
    record = {"temperature": 66, "vibration": 3.6, "pressure": None, "site": "north"}
    for column, cell in record.items():
        visitor.field(column).fill(str(cell or ""))
    visitor.expect_set(ok(server.post("pumps", "predict_set", records=[record]))["sets"][0], 0.1)

    visitor.tab("Refit")
    visitor.field("File of labelled rows").set_input_files(examples / "fresh.csv")
    visitor.field("Stored rows").select_option("append")
    visitor.press("Refit")
    expect(visitor.field("Version")).to_contain_text("Version 2 · live")
    assert ok(server.http.get("/models/pumps/versions/2"))["n"] == 900

    visitor.field("Stored rows").select_option("")
    visitor.field("Estimator").select_option("random_forest")
    page.get_by_text("More options").click()
    visitor.field("Method").select_option("jackknife_plus")
    visitor.press("Refit")
    expect(visitor.card("Jobs")).to_contain_text(" of 300 models fitted")
    page.get_by_role("button", name="Cancel job").click()
    expect(visitor.card("Jobs")).to_contain_text("Cancelled")


def test_keys_are_asked_for_where_needed(server, visitor, page):
    probabilities_model(server, "animals")
    ok(server.post("animals", "calibrate", **outputs(100, 1)), 201)
    visitor.open("models/animals/versions")
    visitor.answer("Cancel")
    expect(page.get_by_role("alert")).to_contain_text("Send a valid key")
    visitor.press("Try again")
    give_key(visitor, "mistyped")
    expect(page.get_by_role("dialog")).to_contain_text("The server refused that key")
    give_key(visitor, READER)
    expect(visitor.card("Versions")).to_be_visible()

    page.reload()
    visitor.press("Roll back: version 2")
    visitor.answer("Roll back")
    expect(page.get_by_role("dialog")).to_contain_text("This needs an admin key")
    give_key(visitor, ADMIN)
    expect(page.get_by_text("Version 2 is live.")).to_be_visible()
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    visitor.press("Forget key")
    expect(visitor.field("API key")).to_be_visible()


def test_among_200_models_the_failing_one_comes_first(server, visitor, page):
    for number in range(199):
        probabilities_model(server, f"model-{number:03}", n=20)
    probabilities_model(server, "zebra", n=500)
    ids = [str(at) for at in range(600)]
    ok(server.post("zebra", "predict_set", rows=outputs(600, 1)["rows"], ids=ids))
    ok(server.post("zebra", "feedback", ids=ids, labels=outputs(600, 2)["labels"]))
    coverage = ok(server.http.get("/models/zebra/monitor"))["coverage"]

    visitor.open()
    give_key(visitor, READER)
    rows = page.locator("tbody tr")
    cells = ["zebra", "Undercovering", "v2", "90% on average", f"{coverage:.1%}", "of 3 labels"]
    expect(rows.first.get_by_role("cell")).to_contain_text(cells)
    expect(visitor.figure("Undercovering")).to_have_text("1")
    expect(visitor.figure("No labels yet")).to_have_text("199")
    visitor.press("Next")
    expect(page.get_by_text("21–40 of 200")).to_be_visible()
    visitor.field("Filter models").fill("model-123")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").click()
    expect(page).to_have_title("model-123 · coverset")
