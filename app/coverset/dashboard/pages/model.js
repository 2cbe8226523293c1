// One model: its header, and the tab that the address names.

import { get, modelPath } from "../api.js";
import { go, modelLink } from "../router.js";
import { fill, h } from "../ui/dom.js";
import { plural } from "../ui/format.js";
import { poll } from "../ui/polling.js";
import { badge, card } from "../ui/widgets.js";
import { evaluateTab } from "./evaluation.js";
import { overviewTab } from "./overview.js";
import { calibrateTab, refitTab } from "./training.js";
import { trialTab } from "./trial.js";
import { aliasesOf, versionsTab } from "./versions.js";

const TABS = new Map(Object.entries({
  overview: { name: "Overview", build: overviewTab, needsCalibration: true },
  try: { name: "Try a row", build: trialTab, needsCalibration: true },
  evaluate: { name: "Evaluate", build: evaluateTab, needsCalibration: true },
  calibrate: { name: "Calibrate", build: calibrateTab },
  refit: { name: "Refit", build: refitTab },
  versions: { name: "Versions", build: versionsTab },
}));

function header(model, version, tab) {
  const isLive = version.version === model.aliases.live;
  const options = model.versions.toReversed().map((each) => h("option",
    { value: each.version, selected: each.version === version.version },
    [`Version ${each.version}`, ...aliasesOf(model, each)].join(" · ")));
  const onchange = (event) => go(modelLink(model.name, tab, event.target.value));
  const about = [
    version.estimator ?? version.kind,
    plural(version.classes.length, "label"),
    plural(version.columns.length, "column"),
  ];
  return [
    h("div.row",
      h("div.grow", h("h1", model.name), h("p.muted", about.join(" · "))),
      !isLive && badge("warn", "Not live"),
      h("select", { "aria-label": "Version", onchange }, options)),
    h("nav.tabs", { "aria-label": "Model" }, [...TABS].map(([key, { name }]) =>
      h("a", { href: modelLink(model.name, key, isLive ? null : version.version), "aria-current": key === tab && "page" }, name))),
  ];
}

function uncalibrated({ model, version }) {
  return card(`Version ${version.version} is not calibrated`, "It cannot answer with sets until it has seen labelled rows.",
    h("div.row", h("a.button.primary", { href: modelLink(model.name, "calibrate", version.version) }, "Calibrate it")));
}

function pick(model, wanted) {
  const number = wanted == null ? model.aliases.live ?? model.versions.at(-1)?.version : Number(wanted);
  const version = model.versions.find((each) => each.version === number);
  if (!version) throw new Error(`The model ${model.name} has no version${wanted == null ? "s" : ` ${wanted}`}.`);
  return version;
}

export async function modelPage(route, signal) {
  const load = () => get(modelPath(route.name), signal);
  const model = await load();
  const version = pick(model, route.version);
  const tab = TABS.has(route.tab) ? route.tab : "overview";
  const top = h("header.model-header.stack");
  let drawn = null;

  // The page stays on its version. The header tells when `live` has moved on.
  const { problems, again, started } = poll(signal, async () => {
    const latest = drawn ? await load() : model;
    if (drawn !== (drawn = JSON.stringify(latest))) fill(top, header(latest, version, tab));
  });
  await started;
  const { build, needsCalibration } = TABS.get(tab);
  const context = { model, version, signal, refreshHeader: again };
  return [top, problems, needsCalibration && !version.guarantee ? uncalibrated(context) : await build(context)];
}
