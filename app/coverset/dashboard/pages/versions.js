// A model's versions, and moving `live` between them.

import { call, modelPath } from "../api.js";
import { go, modelLink } from "../router.js";
import { fill, h } from "../ui/dom.js";
import { count, moment, plural, size, target } from "../ui/format.js";
import { table } from "../ui/table.js";
import { ask, badge, card, failure, warnings } from "../ui/widgets.js";
import { METHODS, SCOPES, promise, proof } from "../ui/words.js";

export const aliasesOf = (model, version) =>
  Object.keys(model.aliases).filter((alias) => model.aliases[alias] === version.version);

export function versionsTab({ model, signal }) {
  const { live } = model.aliases;
  const problems = h("div.slot");

  async function makeLive(version, verb) {
    const consequence = `It will answer every request to ${model.name} that names no version.`;
    const body = [h("p", consequence), h("p.muted", promise(version.guarantee)), warnings(version.warnings)];
    if (!(await ask(`Make version ${version.version} live?`, body, verb))) return;
    await call("PUT", modelPath(model.name, "/aliases/live"), { body: { version: version.version } });
    if (!signal.aborted) go(modelLink(model.name, "versions"), `Version ${version.version} is live.`);
  }

  function action(version) {
    if (version.version === live) return null;
    if (!version.guarantee) return h("a.button", { href: modelLink(model.name, "calibrate", version.version) }, "Calibrate");
    const verb = version.version < live ? "Roll back" : "Promote";
    const onclick = () => makeLive(version, verb).catch((error) => fill(problems, failure(error)));
    return h("button", { "aria-label": `${verb}: version ${version.version}`, onclick }, verb);
  }

  const list = table({
    noun: "versions",
    pageSize: 15,
    textOf: (version) => [`v${version.version}`, ...aliasesOf(model, version)].join(" "),
    columns: [
      {
        name: "Version",
        cell: (version) => [
          h("a.name", { href: modelLink(model.name, "overview", version.version) }, `v${version.version}`),
          aliasesOf(model, version).map((alias) => [" ", badge(alias === "live" ? "good" : "plain", alias)]),
          version.warnings.length > 0 && [" ", badge("warn", plural(version.warnings.length, "warning"))],
          h("small.muted", moment(version.created_at)),
        ],
      },
      { name: "Classifier", cell: (version) => [version.estimator ?? version.kind, h("small.muted", METHODS[version.method])] },
      {
        name: "Promise",
        cell: ({ guarantee }) => guarantee
          ? [`${target(guarantee.target)} ${SCOPES[guarantee.scope]}`, h("small.muted", proof(guarantee))]
          : "Not calibrated",
      },
      { name: "Calibration rows", numeric: true, cell: (version) => count(version.n) },
      { name: "Set size", numeric: true, cell: (version) => size(version.mean_size) },
      { name: "Action", numeric: true, cell: action },
    ],
  });
  list.show(model.versions.toReversed());
  return [problems, card("Versions", "A version never changes. The `live` one answers by default.", list.element)];
}
