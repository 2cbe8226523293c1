// Shows the page that the address names.

import { fill, h } from "./dom.js";
import { homePage } from "./home.js";
import { modelPage } from "./model.js";
import { newModelPage } from "./new_model.js";
import { currentPlace, go } from "./places.js";
import { failure, notice } from "./widgets.js";

const main = document.querySelector("main");
let visit = null;

function build(place, signal) {
  if (place.section === "models" && place.name) return modelPage(place, signal);
  return place.section === "new" ? newModelPage(signal) : homePage(signal);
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
  const page = await build(currentPlace(), signal).catch(failedPage);
  if (signal.aborted) return;
  const keepsFocus = document.activeElement.closest(".model-header");
  fill(main, event?.detail && notice("good", event.detail), page);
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
