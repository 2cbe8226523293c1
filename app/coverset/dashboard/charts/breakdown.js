// Coverage by label, set size or column: a chart of the lowest, and a table of all.

import { h } from "../ui/dom.js";
import { count, interval, labelText, percent } from "../ui/format.js";
import { table } from "../ui/table.js";
import { badge, card, disclosure } from "../ui/widgets.js";
import { coverageChart, fallsShort } from "./charts.js";
import { plot } from "./plot.js";

const MOST_LINES = 12;

/** `key` is the field that names a row. Returns the card, and `show(rows, target)`. */
export function breakdown(title, explanation, noun, key) {
  let level;
  const chart = plot();
  const note = h("p.muted");
  const list = table({
    noun: `${noun}s`,
    textOf: (row) => labelText(row.name),
    columns: [
      { name: noun[0].toUpperCase() + noun.slice(1), cell: (row) => [labelText(row.name), " ", fallsShort(row, level) && badge("bad", "Below target")] },
      { name: "Rows", numeric: true, cell: (row) => count(row.n) },
      { name: "Coverage", numeric: true, cell: (row) => percent(row.coverage) },
      { name: "Interval", numeric: true, cell: (row) => interval(row.coverage_interval) },
    ],
  });
  const element = card(title, explanation, chart.element, note, disclosure("As a table", list.element));

  function show(entries, target) {
    level = target;
    const rows = entries.filter((row) => row.n > 0).map((row) => ({ ...row, name: row[key] }));
    const isLong = rows.length > MOST_LINES;
    // By the interval's top, or labels with one missed row would crowd out real shortfalls.
    if (isLong) rows.sort((a, b) => a.coverage_interval[1] - b.coverage_interval[1]);
    element.hidden = !rows.length;
    note.hidden = !isLong;
    note.textContent = `The ${MOST_LINES} of ${count(rows.length)} whose intervals end lowest.`;
    chart.show(coverageChart(rows.slice(0, MOST_LINES), level, noun));
    list.show(rows);
  }

  return { element, show };
}

export function labelBreakdown(title, scope) {
  const caveat = scope.startsWith("label") ? "" : " This version promises nothing for a single label.";
  return breakdown(title, `Red marks a label whose whole interval is under the target.${caveat}`, "label", "label");
}

export const groupBreakdown = (title) =>
  breakdown(title, "Red marks a group whose whole interval is under the target.", "group", "group");
