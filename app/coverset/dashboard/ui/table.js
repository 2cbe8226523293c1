// A table that stays usable at any length: it gains pages and a filter as it grows.

import { fill, h } from "./dom.js";
import { count } from "./format.js";

/**
 * Each column is {name, cell(row), numeric?}. `textOf(row)` is what the filter searches.
 * Returns the element, and `show(rows)`, which keeps the user's filter and page.
 */
export function table({ noun, columns, textOf, pageSize = 10 }) {
  let rows = [];
  let page = 0;
  const turnTo = (wanted) => {
    page = wanted;
    draw();
  };
  const name = `Filter ${noun}`;
  const filter = h("input", { type: "search", placeholder: name, "aria-label": name, oninput: () => turnTo(0) });
  const range = h("span.muted", { role: "status" });
  const previous = h("button", { type: "button", onclick: () => turnTo(page - 1) }, "Previous");
  const next = h("button", { type: "button", onclick: () => turnTo(page + 1) }, "Next");
  const tools = h("div.row.table-tools", filter, range, previous, next);
  const body = h("tbody");
  const classOf = (column) => (column.numeric ? "numeric" : null);

  function draw() {
    const wanted = filter.value.toLowerCase();
    const matches = rows.filter((row) => textOf(row).toLowerCase().includes(wanted));
    const lastPage = Math.max(0, Math.ceil(matches.length / pageSize) - 1);
    page = Math.max(0, Math.min(page, lastPage));
    const start = page * pageSize;
    const visible = matches.slice(start, start + pageSize);
    tools.hidden = rows.length <= pageSize && !wanted;
    range.textContent = visible.length
      ? `${count(start + 1)}–${count(start + visible.length)} of ${count(matches.length)}`
      : "No match";
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    previous.ariaDisabled = page === 0;
    next.ariaDisabled = page === lastPage;
    fill(body, visible.map((row) => h("tr", columns.map((column) =>
      h("td", { class: classOf(column), "data-name": column.name }, h("div", column.cell(row)))))));
  }

  const head = h("thead", h("tr", columns.map((column) => h("th", { scope: "col", class: classOf(column) }, column.name))));
  return {
    element: h("div.stack", tools, h("table", { "aria-label": noun }, head, body)),
    show(newRows) {
      rows = newRows;
      draw();
    },
  };
}
