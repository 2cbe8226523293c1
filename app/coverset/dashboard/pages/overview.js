// A version's promise, whether it holds in production, and the calibration behind it.

import { get, modelPath, versionPath } from "../api.js";
import { groupBreakdown, labelBreakdown } from "../charts/breakdown.js";
import { scoreChart, sizeChart, timeChart } from "../charts/charts.js";
import { plot } from "../charts/plot.js";
import { fill, h } from "../ui/dom.js";
import { count, digits, duration, interval, moment, percent, plural, size } from "../ui/format.js";
import { poll } from "../ui/polling.js";
import { card, chips, empty, facts, failure, figures, prose, statusBadge, warnings } from "../ui/widgets.js";
import { METHODS, STATUSES, promise, shortFor, smallPrint } from "../ui/words.js";

function liveFigures(monitor) {
  const { recent } = monitor;
  const unseen = recent.unseen_category_share;
  return figures(
    ["Live coverage", percent(monitor.coverage), monitor.labelled ? interval(monitor.coverage_interval) : "needs true labels"],
    ["Labelled rows", count(monitor.labelled),
      monitor.served ? `${percent(monitor.labelled_share)} of ${count(monitor.served)} served with ids` : "none served with ids"],
    ["Labels per set, lately", size(recent.mean_size), `${size(recent.calibration_mean_size)} at calibration`],
    ["Calibration age", duration(monitor.calibration_age_seconds), unseen != null && `unseen categories: ${percent(unseen)} of rows`],
  );
}

function production(version, signal) {
  const status = h("div.status");
  const headline = h("div.stack");
  const history = plot();
  const noHistory = empty("Nothing to draw until true labels arrive.");
  const byLabel = labelBreakdown("Live coverage by label", version.scope);
  const byGroup = groupBreakdown("Live coverage by group");
  byLabel.element.hidden = byGroup.element.hidden = true;

  const { problems } = poll(signal, async () => {
    const monitor = await get(versionPath(version, "monitor"), signal);
    const periods = monitor.over_time.filter((period) => period.n > 0);
    const level = monitor.target;
    fill(status, statusBadge(monitor.status), h("span", prose(STATUSES[monitor.status].meaning), shortFor(monitor.alarm.strata)));
    fill(headline, warnings(monitor.warnings), liveFigures(monitor));
    noHistory.hidden = periods.length > 0;
    history.element.hidden = !periods.length;
    if (periods.length) history.show(timeChart(periods, level));
    byLabel.show(monitor.by_label, level);
    byGroup.show(monitor.by_group, level);
  });
  const overTime = card("Coverage over time", "By when the rows were served, with intervals.", history.element, noHistory);
  return { status, body: [problems, headline, h("div.pair", overTime, byGroup.element, byLabel.element)] };
}

function calibration(version, signal) {
  const scores = plot();
  const sizes = plot();
  const problems = h("div.slot");
  get(modelPath(version.model, `/versions/${version.version}/profile`), signal).then((profile) => {
    scores.show(scoreChart(profile, version.threshold));
    sizes.show(sizeChart(profile.alphas, profile.mean_sizes, version.alpha));
  }, (error) => fill(problems, failure(error)));
  const rule = version.threshold == null
    ? "Lower is more plausible. This version has no single, finite threshold."
    : "A label joins the set when its score is at or under the threshold.";
  return [problems, h("div.pair",
    card("Calibration scores", rule, scores.element),
    card("Set size against α", "Fewer misses cost larger sets. Any request may choose its own α.", sizes.element))];
}

function details(version) {
  const { engine, engine_obstacle: obstacle } = version;
  return card(`About version ${version.version}`, null,
    facts(
      ["Created", moment(version.created_at)],
      ["Made from", version.base_version && `version ${version.base_version}`],
      ["Method", `${METHODS[version.method]}${version.n_models > 1 ? `, ${plural(version.n_models, "model")}` : ""}`],
      ["Calibration rows", count(version.n)],
      ["Score", version.score.toUpperCase()],
      ["Randomization", version.randomization],
      ["Grouped by", version.group_by],
      ["Temperature", version.temperature && digits(version.temperature)],
      ["Engine", obstacle ? `${engine}, because of ${obstacle}` : engine]),
    facts(["Labels", chips(version.classes)]));
}

export function overviewTab({ version, signal }) {
  const { status, body } = production(version, signal);
  return [
    h("section.card.promise", { "aria-label": "Promise" },
      h("p.eyebrow", "The promise"), h("h2", promise(version.guarantee)), h("p.muted", smallPrint(version)), status),
    warnings(version.warnings),
    body,
    calibration(version, signal),
    details(version),
  ];
}
