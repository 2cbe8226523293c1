// Small parts that every page uses.

import { h, newId } from "./dom.js";
import { count, labelText } from "./format.js";
import { STATUSES } from "./words.js";

const MOST_CHIPS = 40;

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export const statusBadge = (status) => badge(STATUSES[status].tone, STATUSES[status].name);

/** Our own words, with `names` set as code. The API's messages quote users, and stay as they are. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

/** A box for a message of any tone: news, a warning or a failure. */
export function banner(tone, message, code = null) {
  const role = tone === "bad" ? "alert" : "status";
  return h(`div.banner.${tone}`, { role }, h("span", message), code && h("code", code));
}

export const failure = (error) => error.name !== "AbortError" && banner("bad", error.message, error.code);

export const warnings = (list) => list.map(({ code, message }) => banner("warn", message, code));

export function card(title, explanation, ...body) {
  const heading = h("header", h("h2", title), explanation && h("p.muted", prose(explanation)));
  return h("section.card.stack", { "aria-label": title }, heading, body);
}

/** Headline figures, each as [name, value, note]. */
export function figures(...entries) {
  return h("dl.figures", entries.map(([name, value, note]) =>
    h("div.card", h("dt", name), h("dd.value", value), note && h("dd.muted", note))));
}

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(...entries) {
  return h("dl.facts", entries.map(([name, value]) => value != null && h("div", h("dt", name), h("dd", value))));
}

export function chips(labels) {
  const more = labels.length - MOST_CHIPS;
  return h("ul.chips",
    labels.slice(0, MOST_CHIPS).map((label) => h("li", labelText(label))),
    more > 0 && h("li.more", `and ${count(more)} more`));
}

export const empty = (text) => h("p.empty", h("span", prose(text)));

export const disclosure = (summary, ...body) => h("details", h("summary", summary), h("div.stack", body));

/** A modal question. Resolves to whether the user chose `action`. */
export function ask(title, body, action) {
  const id = newId();
  const dialog = h("dialog", { "aria-labelledby": id },
    h("form.stack", { method: "dialog" },
      h("h2", { id }, title),
      body,
      h("div.row",
        h("button.primary", { value: "yes" }, action),
        h("button", { type: "button", onclick: () => dialog.close() }, "Cancel"))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
