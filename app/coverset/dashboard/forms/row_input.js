// A row to try: typed column by column, or pasted.

import { h } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { field, suggesting } from "./fields.js";

const MOST_TYPED_COLUMNS = 100;

function columnInput({ name, kind, categories, takes_missing: optional }) {
  const isNumber = kind === "number";
  const attributes = { ...(isNumber && { type: "number", step: "any" }), ...(kind === "date" && { placeholder: "2024-03-31" }), required: !optional };
  const { element, input } = categories.length ? suggesting(name, attributes, categories) : plainInput(name, attributes);
  const cell = () => (input.value === "" ? null : isNumber ? input.valueAsNumber : input.value);
  return { name, element, input, cell };
}

function plainInput(name, attributes) {
  const input = h("input", attributes);
  return { element: field(name, input), input };
}

function typed(columns) {
  const inputs = columns.map(columnInput);
  return {
    element: h("div.stack",
      h("div.fields.cells", inputs.map((each) => each.element)),
      columns.some((column) => column.takes_missing) && h("small.muted", "An empty field is a missing value.")),
    read() {
      // A half-typed number reads as empty, and must not pass for a missing value.
      const mistyped = inputs.find(({ input }) => input.validity.badInput);
      if (mistyped) throw new Error(`The value of ${mistyped.name} is not a number.`);
      if (inputs.some(({ input }) => input.validity.valueMissing) || inputs.every((each) => each.cell() == null)) return null;
      return { columns: inputs.map((each) => each.name), rows: [inputs.map((each) => each.cell())] };
    },
  };
}

function pasted(columns) {
  const area = h("textarea", { rows: 5, spellcheck: "false" });
  const hint = `${count(columns.length)} values from a CSV file or a spreadsheet, with or without the header line; or a JSON list or object.`;
  return {
    element: field("Pasted row", area, hint),
    read() {
      const text = area.value.trim();
      if (!text) return null;
      // Untrimmed, as a tab at either end stands for a missing value.
      if (!/^[[{]/.test(text)) return { file: new File([area.value], "pasted") };
      const row = JSON.parse(text);
      return Array.isArray(row) ? { rows: [row] } : { records: [row] };
    },
  };
}

/** `read()` gives the API's fields for the row, or null while there is none. */
export function rowInput(version) {
  const paste = pasted(version.columns);
  const columns = version.column_details.filter((column) => column.kind !== "ignored");
  if (columns.length > MOST_TYPED_COLUMNS) return paste;
  const ways = { Type: typed(columns), Paste: paste };
  let way = ways.Type;
  const choose = (chosen) => {
    way = chosen;
    for (const each of Object.values(ways)) each.element.hidden = each !== way;
  };
  choose(way);
  const switcher = h("div.switch", { role: "radiogroup", "aria-label": "How to enter the row" },
    Object.entries(ways).map(([name, each]) =>
      h("label", h("input", { type: "radio", name: "way", checked: each === way, oninput: () => choose(each) }), name)));
  return { element: [switcher, ways.Type.element, paste.element], read: () => way.read() };
}
