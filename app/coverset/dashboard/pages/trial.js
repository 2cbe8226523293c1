// Trying a row: its set and p-values, at any α.

import { call, versionPath } from "../api.js";
import { pValueChart } from "../charts/charts.js";
import { plot } from "../charts/plot.js";
import { shareInput } from "../forms/fields.js";
import { rowInput } from "../forms/row_input.js";
import { fill, h } from "../ui/dom.js";
import { count, digits, labelText, percent, plural } from "../ui/format.js";
import { table } from "../ui/table.js";
import { badge, card, chips, empty, failure, warnings } from "../ui/widgets.js";
import { promise } from "../ui/words.js";

const MOST_BARS = 10;
const PAUSE_MILLISECONDS = 120;

function predict(version, fields, signal) {
  if (!fields.file) return call("POST", versionPath(version, "predict_set"), { body: fields, signal });
  const body = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values ?? []].flat()) body.append(name, value);
  return call("POST", versionPath(version, "predict_set/file"), { body, signal });
}

function alphaInput(alpha) {
  const exact = shareInput({ value: alpha, required: true, "aria-label": "α, exactly", oninput: () => (slider.value = exact.value) });
  const slider = h("input.grow", {
    type: "range", min: 0.01, max: 0.5, step: 0.01, value: alpha, "aria-label": "α",
    oninput: () => (exact.value = slider.value),
  });
  return { element: h("div.row.alpha", h("strong", "α"), slider, exact), read: () => exact.valueAsNumber };
}

function answerView(version) {
  const summary = h("div.stack.answer", { "aria-live": "polite" });
  const chart = plot();
  const list = table({
    noun: "labels",
    textOf: (each) => labelText(each.label),
    columns: [
      { name: "Label", cell: (each) => [labelText(each.label), " ", each.kept && badge("accent", "In the set")] },
      { name: "p-value", numeric: true, cell: (each) => digits(each.pValue) },
      { name: "Probability", numeric: true, cell: (each) => percent(each.probability) },
    ],
  });
  const bar = version.confidence ? "α by the margin that this version's confidence needs" : "α";
  const rule = `A label is kept when its p-value exceeds ${bar}. If none does, the most probable one is kept.`;
  const detail = h("div.stack", chart.element, h("p.muted", rule), list.element);

  function say(message) {
    detail.hidden = true;
    fill(summary, message);
  }

  function show(answer) {
    const [set] = answer.sets;
    const kept = new Set(set);
    const candidates = answer.classes
      .map((label, at) => ({ label, kept: kept.has(label), pValue: answer.p_values[0][at], probability: answer.probabilities[0][at] }))
      .sort((a, b) => b.kept - a.kept || b.pValue - a.pValue || b.probability - a.probability);
    const which = answer.sets.length > 1 ? `, for the first of ${plural(answer.sets.length, "row")}` : "";
    fill(summary,
      chips(set),
      h("p.muted", `${count(set.length)} of ${plural(candidates.length, "label")} at α = ${answer.alpha}${which}. ${promise(answer.guarantee)}`),
      warnings(answer.warnings));
    detail.hidden = false;
    chart.show(pValueChart(candidates.slice(0, MOST_BARS), answer.alpha));
    list.show(candidates);
  }

  return { element: [summary, detail], say, show };
}

export function trialTab({ version, signal }) {
  const row = rowInput(version);
  const alpha = alphaInput(version.alpha);
  const view = answerView(version);
  let request = null;
  let timer;
  // A `fresh` version draws u anew for each request. Held for a row, the set depends on α alone.
  let u;

  async function update(cancelled) {
    const fields = row.read();
    if (!fields) return view.say(empty("Enter a row to see its set."));
    if (Number.isNaN(alpha.read())) return view.say(empty("Enter an α between 0 and 1."));
    const include = ["p_values", "probabilities", "u"];
    const answer = await predict(version, { ...fields, alpha: alpha.read(), include, u }, cancelled);
    cancelled.throwIfAborted();
    if (version.randomization === "fresh") u = answer.u;
    view.show(answer);
  }

  function schedule() {
    request?.abort();
    request = new AbortController();
    const cancelled = AbortSignal.any([signal, request.signal]);
    clearTimeout(timer);
    timer = setTimeout(() => update(cancelled).catch((error) => cancelled.aborted || view.say(failure(error))), PAUSE_MILLISECONDS);
  }

  const entry = card("Row", "Nothing is stored, and live coverage is not affected.", row.element);
  entry.addEventListener("input", () => {
    u = undefined;
    schedule();
  });
  alpha.element.addEventListener("input", schedule);
  view.say(empty("Enter a row to see its set."));
  return h("div.pair.top",
    entry,
    card("Set", "Lower α allows fewer misses, and gives larger sets.", alpha.element, view.element));
}
