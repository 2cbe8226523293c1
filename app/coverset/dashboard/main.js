// Shows the page that the address names.

import { homePage } from "./pages/home.js";
import { modelPage } from "./pages/model.js";
import { newModelPage } from "./pages/new_model.js";
import { currentRoute, go } from "./router.js";
import { fill, h } from "./ui/dom.js";
import { failure, banner } from "./ui/widgets.js";

const main = document.querySelector("main");
let visit = null;

function build(route, signal) {
  if (route.section === "models" && route.name) return modelPage(route, signal);
  return route.section === "new" ? newModelPage(signal) : homePage(signal);
}

function failedPage(error) {
  return [
    h("h1", "This page cannot be shown"),
    failure(error),
    h("div.row",
      h("button.primary", { onclick: () => go(location.hash || "#/") }, "Try again"),
      h("a.button", { href: "#/" }, "All models")),
  ];
}

async function show(event) {
  visit?.abort();
  const { signal } = (visit = new AbortController());
  main.ariaBusy = "true";
  const page = await build(currentRoute(), signal).catch(failedPage);
  if (signal.aborted) return;
  const keepsFocus = document.activeElement.closest(".model-header");
  fill(main, event?.detail && banner("good", event.detail), page);
  main.ariaBusy = "false";
  const heading = main.querySelector("h1");
  document.title = `${heading.textContent} · coverset`;
  if (!event || (keepsFocus && main.contains(document.activeElement))) return;
  heading.tabIndex = -1;
  heading.focus();
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
// A file that misses its target would otherwise replace the dashboard.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
show();
