"""The forms follow the server's schema, and point at the field that an error names."""

import pytest
from playwright.sync_api import expect

from tests.samples import CLASSES, as_csv, outputs, probabilities_model
from tests.servers import ok

pytestmark = pytest.mark.slow

ROWS = as_csv(CLASSES, **outputs(200, 1))


def refuse(page, field):
    """Answer each calibration with an error about `field`, and gather the bodies sent."""
    bodies = []

    def answer(route):
        bodies.append(route.request.post_data)
        problem = {"code": "invalid_input", "detail": "Not so.", "location": {"field": field}}
        route.fulfill(status=422, json=problem, content_type="application/problem+json")

    page.route("**/calibrate/file*", answer)
    return bodies


def open_form(visitor, name):
    visitor.open(f"models/{name}/calibrate")
    visitor.drop(ROWS)
    expect(visitor.field("Label column")).to_have_value("label")


def test_a_new_option_and_a_new_value_appear(server, name, visitor, page):
    probabilities_model(server, name, score="lac")
    document = ok(server.http.get("/openapi.json"))
    options = document["components"]["schemas"]["CalibrateForm"]["properties"]
    options["score"] = {"title": "Score", "anyOf": [{"enum": ["lac", "made_up"]}, {"type": "null"}]}
    for option, score in [("depth", "made_up"), ("width", "lac")]:
        options[option] = {
            "title": option.title(),
            "description": "<b>Text</b>",
            "anyOf": [{"type": "integer", "minimum": 2}, {"type": "null"}],
            "x-only-with": {"score": [score]},
        }
    page.route("**/openapi.json", lambda route: route.fulfill(json=document))
    bodies = refuse(page, None)
    open_form(visitor, name)
    page.get_by_text("More options").click()
    visitor.field("Width").fill("7")
    expect(visitor.field("Depth")).to_be_hidden()

    visitor.field("Score").select_option(label="Made up")
    expect(visitor.field("Width")).to_be_hidden()
    expect(visitor.field("Depth")).to_have_attribute("min", "2")
    expect(visitor.field("Depth")).to_have_accessible_description("<b>Text</b>")
    visitor.field("Depth").fill("3")
    visitor.press("Calibrate")
    expect(page.get_by_role("alert")).to_contain_text("Not so.")
    assert 'name="depth"\r\n\r\n3' in bodies[0]
    assert 'name="width"' not in bodies[0]


def test_an_error_opens_marks_and_focuses_its_field(server, name, visitor, page):
    probabilities_model(server, name)
    open_form(visitor, name)
    for field, label in [("temperature", "Temperature"), ("file", "File of labelled rows")]:
        refuse(page, field)
        visitor.press("Calibrate")
        expect(visitor.field(label)).to_be_focused()
        expect(visitor.field(label)).to_have_attribute("aria-invalid", "true")
        expect(page.locator("[aria-invalid]")).to_have_count(1)

    page.unroute("**/calibrate/file*")
    visitor.field("Temperature").fill("1.5")
    visitor.field("Score").select_option("lac")
    visitor.press("Calibrate")
    expect(page.get_by_text("Version 3 is calibrated")).to_be_visible()
    version = ok(server.http.get(f"/models/{name}/versions/3"))
    assert (version["score"], version["temperature"]) == ("lac", 1.5)
