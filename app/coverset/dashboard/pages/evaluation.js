// Checking a version against a file of labelled rows.

import { call, versionPath } from "../api.js";
import { breakdown, groupBreakdown, labelBreakdown } from "../charts/breakdown.js";
import { curveChart, sizeChart } from "../charts/charts.js";
import { drawn } from "../charts/plot.js";
import { uploadForm } from "../forms/upload.js";
import { fill, h } from "../ui/dom.js";
import { interval, percent, plural, size, target } from "../ui/format.js";
import { badge, card, figures, warnings } from "../ui/widgets.js";
import { SCOPES, shortFor } from "../ui/words.js";

function verdict(report) {
  const { status, strata, unlucky_strata: unlucky } = report.verdict;
  const aim = `the target of ${target(report.guarantee.target)} ${SCOPES[report.guarantee.scope]}`;
  const [tone, name, meaning] = {
    undercovering: ["bad", "Below target", `Coverage is under ${aim}, by more than chance explains.${shortFor(strata)}`],
    unlucky: ["warn", "Unlucky calibration",
      `Coverage is under ${aim}, as a calibration of this size may be by chance.${shortFor(unlucky)} Calibrate on more rows.`],
    ok: ["good", "No shortfall shown", `As far as these rows show, coverage reaches ${aim}.`],
  }[status];
  return h("section.card.promise", { "aria-label": "Result" },
    h("h2", { tabindex: -1 }, `Sets held the true label in ${percent(report.coverage)} of ${plural(report.n, "row")}.`),
    h("div.status", badge(tone, name), h("span", meaning)));
}

function reportOf(report) {
  const { guarantee, worst_slab: slab, curve } = report;
  const filled = ({ element, show }, rows) => {
    show(rows, guarantee.target);
    return element;
  };
  const along = (key) => curve.map((point) => point[key]);
  return [
    verdict(report),
    warnings(report.warnings),
    figures(
      ["Coverage", percent(report.coverage), interval(report.coverage_interval)],
      ["In the worst region found", percent(slab?.coverage),
        slab?.n ? `${interval(slab.coverage_interval)}, ${plural(slab.n, "row")}` : "not measured"],
      ["Labels per set", size(report.mean_size), `${size(report.mean_size_covered)} where it covers`],
      ["Sets of one label", percent(report.singleton_rate), "the promise does not hold for these alone"]),
    h("div.pair",
      report.by_group.length > 0 && filled(groupBreakdown("Coverage by group"), report.by_group),
      filled(labelBreakdown("Coverage by label", guarantee.scope), report.by_label),
      filled(breakdown("Coverage by set size", "Nothing is promised for one size: sets of one label may miss far more often than the rest.", "size", "size"), report.by_size),
      Object.entries(report.by_column).map(([name, rows]) =>
        filled(breakdown(`Coverage by ${name}`, null, "value", "value"), rows)),
      card("Coverage against α", "The grey line is the target. An empty set gets the top label, which lifts coverage above it.", drawn(curveChart(along("alpha"), along("coverage"), report.alpha))),
      card("Set size against α", "On the rows of this file.", drawn(sizeChart(along("alpha"), along("mean_size"), report.alpha)))),
  ];
}

export async function evaluateTab({ version, signal }) {
  const result = h("div.stack.slot");
  const form = await uploadForm({
    action: "Evaluate",
    schema: "EvaluateForm",
    base: version,
    async send(body) {
      fill(result);
      fill(result, reportOf(await call("POST", versionPath(version, "evaluate/file"), { body, signal })));
      result.querySelector("h2").focus({ preventScroll: true });
      result.scrollIntoView();
    },
  });
  const explanation = "Measures coverage on labelled rows that it has never seen. Nothing is changed.";
  return [card(`Evaluate version ${version.version}`, explanation, form), result];
}
