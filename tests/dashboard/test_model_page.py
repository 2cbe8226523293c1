"""One model's tabs, checked against what the API answers."""

import json

import pytest
from playwright.sync_api import expect

from tests.monitoring import traffic
from tests.monitoring.traffic import grouped_model, one_label_short, serve, wards
from tests.samples import CLASSES, as_csv, blobs, outputs, probabilities_model
from tests.servers import ok, problem

pytestmark = pytest.mark.slow

MARKUP = ["<img src=x>", "<b>bold</b>", "<a href='/x'>a</a>", "&lt; %{x} $a$", "__proto__"]


def report_labels(server, name, rows, labels):
    ids = [f"row-{at}" for at in range(len(rows))]
    ok(server.post(name, "predict_set", rows=rows, ids=ids))
    ok(server.post(name, "feedback", ids=ids[: len(labels)], labels=labels))
    return ok(server.http.get(f"/models/{name}/monitor"))


def live(server, name):
    return ok(server.http.get(f"/models/{name}"))["aliases"]["live"]


def test_the_overview_follows_production(server, name, visitor, page):
    version = probabilities_model(server, name, n=500)
    page.clock.install()
    visitor.open(f"models/{name}")
    expect(visitor.card("Promise")).to_contain_text("at least 90% of the time, on average")
    expect(visitor.card("Promise")).to_contain_text("No labels yet")
    profile = ok(server.http.get(f"/models/{name}/versions/2/profile"))
    assert visitor.chart("Calibration scores")["y"] == profile["score_counts"]
    expect(visitor.card("Calibration scores")).to_contain_text(f"{version['threshold']:.3}")
    assert visitor.chart("Set size against α")["y"] == profile["mean_sizes"]

    monitor = report_labels(server, name, outputs(800, 1)["rows"], outputs(700, 2)["labels"])
    page.clock.fast_forward("01:00")
    expect(visitor.card("Promise")).to_contain_text("The promise is not being kept")
    expect(visitor.figure("Live coverage")).to_have_text(f"{monitor['coverage']:.1%}")
    expect(page.get_by_text(monitor["warnings"][0]["message"])).to_be_visible()
    over_time = [period["coverage"] for period in monitor["over_time"]]
    assert visitor.chart("Coverage over time")["y"] == over_time


def test_a_weaker_theorem_is_not_called_proof(visitor):
    visitor.open("models/digits")
    expect(visitor.card("Promise")).to_contain_text("Sets aim to hold the true label 90%")
    expect(visitor.card("Promise")).to_contain_text("Theory proves 79%")


def test_calibrate_roll_back_and_promote(server, name, visitor, page):
    probabilities_model(server, name)
    visitor.open(f"models/{name}/calibrate")
    bad = as_csv(CLASSES, outputs(50, 1)["rows"], ["yak"] * 50)
    visitor.drop(bad)
    expect(visitor.field("Label column")).to_have_value("label")
    visitor.press("Calibrate")
    refusal = server.post_file(name, "calibrate", bad, label_column="label")
    expect(page.get_by_role("alert")).to_contain_text(problem(refusal, 422, "unknown_label"))

    visitor.drop(as_csv(CLASSES, **outputs(200, 1)))
    visitor.field("α").fill("0.05")
    visitor.press("Calibrate")
    expect(page.get_by_text("Version 3 is calibrated and live.")).to_be_visible()
    expect(visitor.card("Promise")).to_contain_text("at least 95%")

    visitor.tab("Versions")
    for button, answer, version in [
        ("Roll back: version 2", "Cancel", 3),
        ("Roll back: version 2", "Roll back", 2),
        ("Promote: version 3", "Promote", 3),
    ]:
        visitor.press(button)
        visitor.answer(answer)
        expect(page.get_by_role("row", name=f"v{version} live")).to_be_visible()
        assert live(server, name) == version


def test_an_uncalibrated_version_leads_to_its_calibration(server, name, visitor, page):
    probabilities_model(server, name)
    ok(server.post(name, "versions", kind="logits", classes=CLASSES), 201)
    visitor.open(f"models/{name}/calibrate")
    expect(page.get_by_text("Version 3 is a newer upload")).to_be_visible()
    visitor.field("Version").select_option("3")
    expect(visitor.card("Calibrate version 3")).to_be_visible()
    visitor.tab("Overview")
    page.get_by_role("link", name="Calibrate it").click()
    visitor.drop(as_csv(CLASSES, **blobs(100, 1)))
    expect(visitor.field("Label column")).to_have_value("label")
    visitor.field("New version").select_option("false")
    visitor.press("Calibrate")
    expect(visitor.card("About version 4")).to_contain_text("version 3")
    expect(page.get_by_text("Not live", exact=True)).to_be_visible()
    assert live(server, name) == 2


def test_evaluate_a_file(server, name, visitor):
    probabilities_model(server, name)
    data = as_csv(CLASSES, **outputs(400, 1))
    report = ok(server.post_file(name, "evaluate", data, label_column="label", alpha=0.2, by="ant"))
    visitor.open(f"models/{name}/evaluate")
    visitor.drop(data)
    visitor.field("α").fill("0.2")
    visitor.field("Break down by").fill("ant")
    visitor.press("Evaluate")
    expect(visitor.card("Result")).to_contain_text("reaches the target of 80%")
    expect(visitor.figure("Coverage")).to_have_text(f"{report['coverage']:.1%}")
    drawn = visitor.chart("Coverage by label")
    dots = zip(drawn["x"], drawn["error_x"]["arrayminus"], drawn["error_x"]["array"], strict=True)
    for row, (middle, below, above) in zip(report["by_label"], dots, strict=True):
        assert middle == row["coverage"]
        assert [middle - below, middle + above] == pytest.approx(row["coverage_interval"])
    assert len(visitor.chart("Coverage by ant")["x"]) == len(report["by_column"]["ant"])

    visitor.drop(as_csv(CLASSES, outputs(400, 1)["rows"], outputs(400, 2)["labels"]))
    visitor.press("Evaluate")
    expect(visitor.card("Result")).to_contain_text("Below target")


def test_a_short_label_is_named_in_production_and_in_an_evaluation(server, name, visitor):
    probabilities_model(server, name, 1500, scope="label")
    data = one_label_short(server, name)
    report_labels(server, name, **data)
    visitor.open(f"models/{name}")
    expect(visitor.card("Promise")).to_contain_text("It falls short for cow.")
    visitor.tab("Evaluate")
    visitor.drop(as_csv(CLASSES, **data))
    visitor.press("Evaluate")
    expect(visitor.card("Result")).to_contain_text("Below target")
    expect(visitor.card("Result")).to_contain_text("It falls short for cow.")


def test_groups_are_drawn_and_picked_labels_are_unverified(server, name, visitor):
    grouped_model(server, name)
    served = zip(*serve(server, name, 500, data=wards(500, 1)), strict=True)
    traffic.label(server, name, *zip(*(row[:2] for row in served if len(row[2]) > 1), strict=True))
    visitor.open(f"models/{name}")
    expect(visitor.card("Promise")).to_contain_text("Unverified")
    assert len(visitor.chart("Live coverage by group")["x"]) == 5


def test_type_or_paste_a_row_and_move_alpha(server, name, visitor, page):
    probabilities_model(server, name)

    def asked(row, alpha):
        return ok(server.post(name, "predict_set", rows=[row], alpha=alpha, include=["p_values"]))

    row = [0.15, 0.6, 0.25]
    visitor.open(f"models/{name}/try")
    for column, cell in zip(CLASSES, row, strict=True):
        visitor.field(column).fill(str(cell))
    assert asked(row, 0.01)["sets"] != asked(row, 0.5)["sets"]
    for alpha in (0.01, 0.5):
        page.get_by_role("slider").fill(str(alpha))
        visitor.expect_set(asked(row, alpha)["sets"][0], alpha)
    assert visitor.chart("Set")["x"] == sorted(asked(row, 0.5)["p_values"][0], reverse=True)

    visitor.field("ant").press_sequentially("e")
    expect(page.get_by_role("alert")).to_have_text("The value of ant is not a number.")
    for text, label in [
        ("0.98,0.01,0.01", "ant"),
        ("0.01\t0.98\t0.01\n", "bee"),
        ("cow;bee;ant\n0,98;0,01;0,01", "cow"),
        ("[0.98, 0.01, 0.01]", "ant"),
        ('{"bee": 0.98, "ant": 0.01, "cow": 0.01}', "bee"),
    ]:
        visitor.paste(text)
        visitor.expect_set([label], 0.5)
    visitor.paste("[1]")
    detail = problem(server.post(name, "predict_set", rows=[[1]]), 422, "invalid_input")
    expect(page.get_by_role("alert")).to_contain_text(detail)
    expect(page.get_by_role("table")).to_be_hidden()


def test_a_fresh_version_keeps_its_draw_while_alpha_moves(server, name, visitor, page):
    probabilities_model(server, name, randomization="fresh")
    visitor.open(f"models/{name}/try")
    visitor.paste("0.6,0.3,0.1")
    expect(page.locator(".answer")).to_contain_text("at α = 0.1.")
    before = page.get_by_role("table").locator(".numeric").all_inner_texts()
    page.get_by_role("slider").fill("0.11")
    expect(page.locator(".answer")).to_contain_text("at α = 0.11.")
    assert page.get_by_role("table").locator(".numeric").all_inner_texts() == before


def test_64_columns_of_which_some_are_ignored(server, visitor, page):
    version = ok(server.http.get("/models/digits/versions/1"))
    row = [(7 * at) % 16 for at in range(64)]
    visitor.open("models/digits/try")
    cells = zip(version["column_details"], row, strict=True)
    used = [cell for column, cell in cells if column["kind"] != "ignored"]
    expect(page.locator(".cells input")).to_have_count(len(used))
    page.locator(".cells input").first.focus()
    visitor.type_cells(used)
    answer = ok(server.post("digits", "predict_set", rows=[row]))
    visitor.expect_set(answer["sets"][0], 0.1)


def test_1000_classes(server, name, visitor, page):
    classes = list(range(2**60, 2**60 + 1000))
    probabilities_model(server, name, n=100, classes=classes)
    row = outputs(1, 1, classes)["rows"][0]
    [labels] = ok(server.post(name, "predict_set", rows=[row]))["sets"]
    visitor.open(f"models/{name}/try")
    visitor.field("Pasted row").fill(json.dumps(row))
    visitor.expect_set([*labels[:40], f"and {len(labels) - 40} more"], 0.1)
    assert len(visitor.chart("Set")["x"]) == 10
    expect(page.get_by_text("1–10 of 1,000")).to_be_visible()
    visitor.field("Filter labels").fill(str(classes[777]))
    expect(page.locator("tbody tr")).to_have_count(1)


def test_labels_that_look_like_markup_stay_text(server, name, visitor, page):
    probabilities_model(server, name, classes=MARKUP)
    report_labels(server, name, **outputs(100, 1, MARKUP))

    def expect_text(title):
        ticks = visitor.card(title).locator(".ytick text")
        expect(ticks).to_have_count(len(MARKUP))
        assert sorted(ticks.all_text_contents()) == sorted(MARKUP)
        expect(page.locator("main img, main b, main svg a, .ytick tspan")).to_have_count(0)

    visitor.open(f"models/{name}")
    expect(page.locator(".chips li")).to_have_text(MARKUP)
    expect_text("Live coverage by label")
    visitor.tab("Try a row")
    for label in MARKUP:
        visitor.field(label).fill("0.2")
    expect_text("Set")
    visitor.card("Set").locator(".point").nth(1).hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("<b>bold</b>")

    visitor.tab("Evaluate")
    visitor.drop(as_csv(MARKUP, **outputs(100, 2, MARKUP)))
    visitor.field("Break down by").fill(MARKUP[0])
    visitor.press("Evaluate")
    expect(visitor.card(f"Coverage by {MARKUP[0]}")).to_be_visible()
    expect_text("Coverage by label")
    visitor.field("Label column").fill("<b>x</b>")
    visitor.press("Evaluate")
    expect(page.get_by_role("alert")).to_contain_text("<b>x</b>")


def test_the_keyboard_is_enough(server, name, visitor, page, tmp_path):
    probabilities_model(server, name)
    (tmp_path / "rows.csv").write_bytes(as_csv(CLASSES, **outputs(100, 1)))

    def use(role, title, key="Enter"):
        visitor.tab_to(page.get_by_role(role, name=title, exact=True))
        page.keyboard.press(key)

    visitor.open(f"models/{name}/versions")
    use("link", "Try a row")
    visitor.tab_to(visitor.field("ant"))
    visitor.type_cells([0.98, 0.01, 0.01])
    use("slider", "α", "End")
    visitor.expect_set(["ant"], 0.5)
    use("link", "Calibrate")
    with page.expect_file_chooser() as chooser:
        use("button", "File of labelled rows", "Space")
    chooser.value.set_files(tmp_path / "rows.csv")
    expect(visitor.field("Label column")).to_have_value("label")
    use("button", "Calibrate")
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    use("link", "Versions")
    use("button", "Roll back: version 2")
    use("button", "Roll back")
    expect(page.get_by_text("Version 2 is live.")).to_be_visible()
    assert live(server, name) == 2


def test_nothing_overflows_a_phone(server, name, visitor, page):
    name, classes = name + "w" * 80, ["w" * 150, "bee", "cow"]
    probabilities_model(server, name, classes=classes)
    report_labels(server, name, **outputs(100, 1, classes))
    page.set_viewport_size({"width": 360, "height": 700})

    def expect_fit():
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    visitor.open()
    expect(visitor.figure("No alarm")).not_to_have_text("–")
    expect_fit()
    visitor.open(f"models/{name}")
    visitor.chart("Live coverage by label")
    expect_fit()
    visitor.tab("Try a row")
    visitor.paste("[0.9, 0.05, 0.05]")
    visitor.chart("Set")
    expect_fit()
    for tab in ("Evaluate", "Calibrate", "Refit", "Versions"):
        visitor.tab(tab)
        expect_fit()


def test_an_unknown_model_and_a_lost_connection_are_explained(server, visitor, page):
    visitor.open("models/absent")
    detail = problem(server.http.get("/models/absent"), 404, "not_found")
    expect(page.get_by_role("alert")).to_contain_text(detail)
    page.context.set_offline(True)
    page.get_by_role("link", name="All models").click()
    expect(page.get_by_role("alert")).to_contain_text("Is the server running?")
    page.context.set_offline(False)
    visitor.press("Try again")
    expect(page.get_by_role("heading", level=1)).to_have_text("Models")
    visitor.faults = [fault for fault in visitor.faults if "INTERNET_DISCONNECTED" not in fault]


def test_the_api_docs_render(visitor, page):
    visitor.open()
    page.get_by_role("link", name="API", exact=True).click()
    expect(page.locator(".opblock", has_text="/predict_set/file")).to_be_visible()
