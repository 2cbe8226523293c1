// The form that sends a file of labelled rows.

import { fill, h, newId } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { disclosure, failure } from "../ui/widgets.js";
import { grid, suggesting } from "./fields.js";
import { optionFields } from "./options.js";

const HEADER_BYTES = 2 ** 16;
// The first two have their own controls, the next two take a value per row, and a dry run has no page.
const NOT_OFFERED = ["file", "label_column", "u", "groups", "weights", "dry_run", "shift", "target", "target_file"];
const ALWAYS_SHOWN = ["alpha", "estimator", "mode", "activate", "by"];
const FILE_OPTIONS = ["header", "decimal", "sheet", "encoding"];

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

function filledIn(form) {
  const data = new FormData();
  for (const [name, value] of new FormData(form)) if (value !== "") data.append(name, value);
  return data;
}

/** Open, mark and focus the control of the option that an error names. */
function pointAt(control, message) {
  control.closest("details")?.setAttribute("open", "");
  control.closest(".field")?.removeAttribute("hidden");
  control.disabled = false;
  control.ariaInvalid = true;
  control.setAttribute("aria-errormessage", message.id);
  control.focus();
}

/** The form of the API's `schema`, for the version `base` if there is one. `send(formData)` does the work. */
export async function uploadForm({ action, schema, base = null, ownFields = [], omitted = [], send }) {
  const { fields, showRelevant } = await optionFields(schema, base, [...NOT_OFFERED, ...omitted]);
  const pick = (names) => names.map((name) => fields.get(name));
  const others = [...fields.keys()].filter((name) => !ALWAYS_SHOWN.includes(name) && !FILE_OPTIONS.includes(name));
  const labels = suggesting("Label column", { name: "label_column", required: true }, [], "A name, or a position from 1.");
  const zone = dropZone(async (file) => {
    const known = new Set(base?.columns);
    const unknown = (await headerOf(file)).filter((name) => !known.has(name));
    labels.suggest(unknown);
    if (unknown.length === 1) labels.input.value ||= unknown[0];
  });
  const button = h("button.primary", action);
  const working = h("progress", { hidden: true, "aria-label": "Sending the file" });
  const outcome = h("div.slot", { id: newId() });

  async function onsubmit(event) {
    event.preventDefault();
    if (!working.hidden) return;
    const form = event.target;
    form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    fill(outcome);
    working.hidden = false;
    button.ariaDisabled = true;
    await send(filledIn(form)).catch((error) => {
      fill(outcome, failure(error));
      const control = form.elements.namedItem(error.location?.field?.split(".")[0] ?? "");
      if (control) pointAt(control, outcome);
    });
    working.hidden = true;
    button.ariaDisabled = false;
  }

  return h("form.stack", { onsubmit, onchange: showRelevant },
    zone,
    grid(labels.element, ownFields, pick(ALWAYS_SHOWN)),
    disclosure("More options", grid(pick(others)), grid(pick(FILE_OPTIONS))),
    outcome,
    h("div.row", button, working));
}
