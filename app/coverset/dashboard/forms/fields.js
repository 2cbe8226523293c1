// Form controls. A control's `name` is the API's field.

import { h, newId } from "../ui/dom.js";

export function field(label, control, hint = null) {
  control.id = newId();
  const note = hint && h("small.muted", { id: newId() }, hint);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** A text field that offers `suggestions`, and `suggest(values)` to change them. */
export function suggesting(label, attributes, suggestions, hint = null) {
  const list = h("datalist", { id: newId() });
  const input = h("input", { list: list.id, autocomplete: "off", ...attributes });
  const element = field(label, input, hint);
  const suggest = (values) => list.replaceChildren(...values.map((value) => h("option", { value })));
  element.append(list);
  suggest(suggestions);
  return { element, input, suggest };
}

export const shareInput = (attributes) => h("input", { type: "number", min: 0, max: 1, step: "any", ...attributes });

export const grid = (...fields) => h("div.fields", fields);
