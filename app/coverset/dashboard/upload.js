// The form that sends a file of labelled rows.

import { fill, h } from "./dom.js";
import { choice, grid, suggesting, textField } from "./fields.js";
import { plural } from "./format.js";
import { disclosure, failure } from "./widgets.js";

const HEADER_BYTES = 2 ** 16;

/** A guess at a text file's column names, only ever shown as suggestions. The server reads the file. */
async function headerOf(file) {
  if (!/\.(csv|tsv|txt)$/i.test(file.name)) return [];
  const [line] = (await file.slice(0, HEADER_BYTES).text()).split(/[\r\n]/);
  const [names] = [",", ";", "\t"].map((mark) => line.split(mark)).sort((a, b) => b.length - a.length);
  return names.map((name) => name.trim().replace(/^"(.*)"$/, "$1"));
}

function dropZone(onFile) {
  const title = h("strong", "Drop a file here, or choose one");
  const note = h("span.muted", "CSV, TSV, Excel, Parquet or JSON Lines");
  const input = h("input", { type: "file", name: "file", required: true, "aria-label": "File of labelled rows", onchange: chosen });
  const zone = h("label.drop", {
    ondragover: () => zone.classList.add("over"),
    ondragleave: () => zone.classList.remove("over"),
    ondrop(event) {
      zone.classList.remove("over");
      if (!event.dataTransfer.files.length) return;
      const first = new DataTransfer();
      first.items.add(event.dataTransfer.files[0]);
      input.files = first.files;
      chosen();
    },
  }, input, title, note);

  function chosen() {
    const [file] = input.files;
    title.textContent = file?.name ?? "Drop a file here, or choose one";
    note.textContent = file ? plural(file.size, "byte") : "";
    if (file) onFile(file);
  }

  return zone;
}

const readingFields = () => [
  choice("Header row", "header", { "": "Detect", true: "Yes", false: "No" }),
  choice("Decimal mark", "decimal", { "": "Detect", ".": "Point", ",": "Comma" }),
  textField("Excel sheet", "sheet"),
  textField("Text encoding", "encoding"),
];

function filledIn(form) {
  const data = new FormData();
  for (const [name, value] of new FormData(form)) if (value !== "") data.append(name, value);
  return data;
}

/** `send(formData)` does the work. `columns` are the model's, which the labels' column is not among. */
export function uploadForm({ action, columns = [], fields, moreFields = [], send }) {
  const labels = suggesting("Label column", { name: "label_column", required: true }, [], "A name, or a position from 1.");
  const zone = dropZone(async (file) => {
    const known = new Set(columns);
    const others = (await headerOf(file)).filter((name) => !known.has(name));
    labels.suggest(others);
    if (others.length === 1) labels.input.value ||= others[0];
  });
  const button = h("button.primary", action);
  const working = h("progress", { hidden: true, "aria-label": "Sending the file" });
  const outcome = h("div.slot");

  async function onsubmit(event) {
    event.preventDefault();
    if (!working.hidden) return;
    fill(outcome);
    working.hidden = false;
    button.ariaDisabled = true;
    await send(filledIn(event.target)).catch((error) => fill(outcome, failure(error)));
    working.hidden = true;
    button.ariaDisabled = false;
  }

  return h("form.stack", { onsubmit },
    zone,
    grid(labels.element, fields),
    disclosure("More options", grid(moreFields, readingFields())),
    outcome,
    h("div.row", button, working));
}
