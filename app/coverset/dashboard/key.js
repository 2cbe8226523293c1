// The API key, which this tab keeps until it is closed.

import { field } from "./forms/fields.js";
import { h } from "./ui/dom.js";
import { ask } from "./ui/widgets.js";

const STORED_AS = "coverset-key";
const forget = document.querySelector("#forget-key");
let question = null;

export const currentKey = () => sessionStorage.getItem(STORED_AS);

async function askOnce(reason) {
  const input = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const body = [
    h("p", currentKey() ? `The server refused that key. ${reason.replaceAll("`", "")}` : "A predict key can look and try rows. An admin key can also change models."),
    field("API key", input, "It stays in this tab, until you close it."),
  ];
  const given = await ask("This needs a key", body, "Use key");
  if (given) sessionStorage.setItem(STORED_AS, input.value.trim());
  forget.hidden = !currentKey();
  return given;
}

/** Resolves to whether a new key was given. Requests that fail together share one question. */
export function askForKey(reason) {
  question ??= askOnce(reason).finally(() => (question = null));
  return question;
}

forget.hidden = !currentKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(STORED_AS);
  location.reload();
});
