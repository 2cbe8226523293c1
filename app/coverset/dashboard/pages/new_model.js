// The ways to add a model.

import { call, get, modelPath } from "../api.js";
import { field } from "../forms/fields.js";
import { uploadForm } from "../forms/upload.js";
import { h } from "../ui/dom.js";
import { jobList } from "../ui/jobs.js";
import { card } from "../ui/widgets.js";

const command = (...lines) => h("pre", { tabindex: 0 }, lines.join("\n"));

/** A refit under a taken name would replace that model's live version. */
async function refuseTaken(name) {
  try {
    await get(modelPath(name));
  } catch (error) {
    if (error.code === "not_found") return;
    throw error;
  }
  throw new Error(`There is a model named ${name} already. Choose another name, or refit it on its own page.`);
}

export async function newModelPage(signal, title = "Add a model") {
  const jobs = jobList(signal);
  const name = h("input", { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,99}", autocomplete: "off" });
  const form = await uploadForm({
    action: "Train",
    schema: "RefitForm",
    ownFields: field("Model name", name, "Letters, digits, and _ . -"),
    omitted: ["mode", "activate", "ungrouped"],
    async send(body) {
      const chosen = name.value;
      await refuseTaken(chosen);
      await call("POST", modelPath(chosen, "/refit/file"), { body });
      await jobs.again();
    },
  });
  return [
    h("header", h("h1", title),
      h("p.muted", "A model here answers with a set of labels that holds the true one with a promised probability.")),
    card("Train one from a file",
      "One row per example, with its true label. No data at hand? `coverset examples .` writes a `train.csv`, labelled by `fault`.",
      form),
    jobs.element,
    h("div.pair",
      card("Or upload a fitted one", "A scikit-learn classifier saved by skops, with labelled rows that it has never seen.",
        command(
          `curl ${new URL("models/pumps/versions/file", location.href)} \\`,
          "  -F model=@pumps.skops \\",
          "  -F file=@fresh.csv -F label_column=fault")),
      card("Or declare one", "Save this as `iris.toml` in the models folder, and restart the server.",
        command('dataset = "iris"', 'estimator = "logistic_regression"', 'method = "split"'))),
  ];
}
