// What each chart shows.

import { digits, interval, labelText, moment, percent, plural, share, size } from "../ui/format.js";
import { colour, literal, mark } from "./plot.js";

const LONGEST_TICK = 20;
const ALPHA_TITLE = "α, the share of misses allowed";
const SHARE = { tickformat: ".1~%" };

const targetMark = (along, level) => mark(along, level, `target ${share(level)}`);
const coverageText = (row) =>
  `${percent(row.coverage)} of ${plural(row.n, "row")} (${interval(row.coverage_interval)})`;

export const fallsShort = (row, level) => row.coverage_interval?.[1] < level;
const verdictColours = (rows, level) => rows.map((row) => colour(fallsShort(row, level) ? "bad" : "accent"));

function tick(label) {
  const letters = [...labelText(label)];
  return literal(letters.length > LONGEST_TICK ? `${letters.slice(0, LONGEST_TICK - 1).join("")}…` : letters.join(""));
}

/** One line per label, by position: Plotly would take labels such as 7 or 2020-01 for a scale. */
function lines(labels) {
  const tickvals = labels.map((_, at) => at);
  const y = { tickvals, ticktext: labels.map(tick), range: [labels.length - 0.5, -0.5], showgrid: false };
  return { y, height: 84 + 28 * labels.length };
}

export function scoreChart({ score_edges: edges, score_counts: counts }, threshold) {
  const middles = counts.map((_, at) => (edges[at] + edges[at + 1]) / 2);
  return {
    description: `Histogram of the calibration scores${threshold == null ? "" : `, with the threshold at ${digits(threshold)}`}`,
    traces: [{
      type: "bar",
      x: middles,
      y: counts,
      marker: { color: middles.map((middle) => colour(middle > (threshold ?? Infinity) ? "faint" : "accent")) },
      hovertext: counts.map((n, at) => `${plural(n, "row")} from ${digits(edges[at])} to ${digits(edges[at + 1])}`),
    }],
    x: { title: "Score of the true label", showgrid: false },
    y: { title: "Rows" },
    marks: threshold == null ? [] : [mark("x", threshold, `threshold ${digits(threshold)}`)],
    layout: { bargap: 0.12 },
  };
}

function alphaChart(description, alphas, values, spell, alpha) {
  return {
    description,
    traces: [{
      mode: "lines+markers",
      x: alphas,
      y: values,
      line: { color: colour("accent"), width: 2 },
      marker: { size: 5 },
      hovertext: values.map((value, at) => `${spell(value)} at α = ${alphas[at]}`),
    }],
    x: { title: ALPHA_TITLE, rangemode: "tozero", showgrid: false },
    marks: [mark("x", alpha, `α = ${alpha}`)],
  };
}

export function sizeChart(alphas, sizes, alpha) {
  const chart = alphaChart("Mean set size against α", alphas, sizes, (value) => `${size(value)} labels`, alpha);
  return { ...chart, y: { title: "Labels per set", rangemode: "tozero" } };
}

export function curveChart(alphas, coverages, alpha) {
  const chart = alphaChart("Coverage against α", alphas, coverages, percent, alpha);
  const line = { color: colour("faint"), width: 2 };
  const targets = { mode: "lines", x: alphas, y: alphas.map((each) => 1 - each), line };
  return { ...chart, traces: [targets, ...chart.traces], y: { title: "Coverage", ...SHARE } };
}

function errorBars(rows) {
  return {
    array: rows.map((row) => row.coverage_interval[1] - row.coverage),
    arrayminus: rows.map((row) => row.coverage - row.coverage_interval[0]),
    color: colour("faint"),
    thickness: 2,
    width: 0,
  };
}

export function timeChart(periods, level) {
  // Plotly knows no time zones, so it gets the local clock's reading.
  const local = (text) => new Date(text).toLocaleString("sv-SE");
  const only = periods.length === 1 && { tickvals: [local(periods[0].start)], ticktext: [moment(periods[0].start)] };
  return {
    description: `Coverage over time. The latest is ${coverageText(periods.at(-1))}`,
    traces: [{
      mode: "lines+markers",
      x: periods.map((period) => local(period.start)),
      y: periods.map((period) => period.coverage),
      error_y: errorBars(periods),
      line: { color: colour("accent"), width: 2 },
      marker: { size: 8, color: verdictColours(periods, level) },
      hovertext: periods.map((period) => `From ${moment(period.start)}: ${coverageText(period)}`),
    }],
    x: { type: "date", showgrid: false, ...only },
    y: { title: "Coverage", ...SHARE },
    marks: [targetMark("y", level)],
  };
}

/** Each row has a `name`, and its coverage with an interval. */
export function coverageChart(rows, level, noun) {
  return {
    description: `Coverage by ${noun}, with intervals`,
    traces: [{
      mode: "markers",
      x: rows.map((row) => row.coverage),
      y: rows.map((_, at) => at),
      error_x: errorBars(rows),
      marker: { size: 9, color: verdictColours(rows, level) },
      hovertext: rows.map((row) => `${tick(row.name)}: ${coverageText(row)}`),
    }],
    x: { title: "Coverage", ...SHARE },
    marks: [targetMark("x", level)],
    ...lines(rows.map((row) => row.name)),
  };
}

export function pValueChart(candidates, alpha) {
  return {
    description: `The labels' p-values, against α = ${alpha}`,
    traces: [{
      type: "bar",
      orientation: "h",
      x: candidates.map((each) => each.pValue),
      y: candidates.map((_, at) => at),
      marker: { color: candidates.map((each) => colour(each.kept ? "accent" : "faint")) },
      hovertext: candidates.map((each) => `${tick(each.label)}: ${digits(each.pValue)}`),
    }],
    x: { title: "p-value", range: [0, 1] },
    marks: [mark("x", alpha, `α = ${alpha}`)],
    layout: { bargap: 0.4 },
    ...lines(candidates.map((each) => each.label)),
  };
}
