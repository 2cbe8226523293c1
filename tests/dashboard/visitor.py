"""A browser tab on the dashboard, and what a user does in it."""

from playwright.sync_api import expect

PATIENCE_MILLISECONDS = 120_000

_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(event.violatedDirective))
"""
_DROP = """(zone, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "rows.csv"));
  zone.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


class Visitor:
    """`faults` gathers script errors, breaches of the policy, and requests to other hosts."""

    def __init__(self, page, url):
        self.page, self.url, self.faults = page, url, []
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.add_init_script(_REPORT_VIOLATIONS)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._heard)
        page.route(lambda address: not address.startswith(f"{url}/"), self._stop)

    def _heard(self, message):
        # The browser logs each of the API's refusals, which some tests ask for.
        refusal = "responded with a status of 4" in message.text
        if message.type == "error" and not (refusal and "/static/" not in message.location["url"]):
            self.faults.append(message.text)

    def _stop(self, route):
        self.faults.append(f"a request to {route.request.url}")
        route.abort()

    def open(self, route=""):
        self.page.goto(f"{self.url}/#/{route}")

    def tab(self, name):
        link = self.page.get_by_role("navigation", name="Model").get_by_role("link", name=name)
        link.click()
        expect(link).to_have_attribute("aria-current", "page")

    def card(self, title):
        return self.page.get_by_role("region", name=title, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def answer(self, name):
        self.page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()

    def drop(self, data):
        self.page.locator(".drop").evaluate(_DROP, data.decode())

    def paste(self, text):
        self.page.get_by_role("radio", name="Paste").check()
        self.field("Pasted row").fill(text)

    def type_cells(self, cells):
        for cell in cells:
            self.page.keyboard.insert_text(str(cell))
            self.page.keyboard.press("Tab")

    def figure(self, name):
        term = self.page.get_by_text(name, exact=True)
        return self.page.locator(".figures > div", has=term).locator(".value")

    def chart(self, title):
        """The first trace of a card's chart, once it is drawn."""
        chart = self.card(title).locator(".js-plotly-plot")
        expect(chart.locator(".point").first).to_be_attached()
        return chart.evaluate("chart => chart.data[0]")

    def expect_set(self, labels, alpha):
        expect(self.page.locator(".answer")).to_contain_text(f"at α = {alpha}.")
        expect(self.page.locator(".answer li")).to_have_text([str(label) for label in labels])

    def tab_to(self, target):
        """Reach a control with the Tab key alone."""
        expect(target).to_be_visible()
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {target}")
