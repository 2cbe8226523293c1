// Questions that need an answer before anything else happens.

import { h, newId } from "./dom.js";

/** Resolves to whether the user chose `action`. */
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
