// Every model at a glance.

import { get, versionPath } from "../api.js";
import { modelLink } from "../router.js";
import { fill, h } from "../ui/dom.js";
import { count, interval, percent, plural, size, target } from "../ui/format.js";
import { poll } from "../ui/polling.js";
import { table } from "../ui/table.js";
import { badge, figures, statusBadge } from "../ui/widgets.js";
import { SCOPES, STATUSES, proof } from "../ui/words.js";
import { newModelPage } from "./new_model.js";

const REQUESTS_AT_ONCE = 4;
const URGENCY = [...Object.keys(STATUSES), undefined];

const twoLines = (first, second) => [first, h("small.muted", second)];

function statusCell({ status, error, monitor }) {
  if (!status) return h("span.muted", "Checking…");
  const nWarnings = monitor?.warnings.length;
  return [statusBadge(status), nWarnings > 0 && [" ", badge("warn", plural(nWarnings, "warning"))], error && h("small.muted", error.message)];
}

const COLUMNS = [
  {
    name: "Model",
    cell: ({ name, newest, live }) => twoLines(
      h("a.name", { href: modelLink(name) }, name),
      (live ?? newest)?.estimator ?? (live ?? newest)?.kind),
  },
  { name: "Status", cell: statusCell },
  { name: "Live version", cell: ({ live }) => (live ? `v${live.version}` : "–") },
  {
    name: "Promise",
    cell: ({ live }) => live
      ? twoLines(`${target(live.guarantee.target)} ${SCOPES[live.scope]}`, proof(live.guarantee))
      : "–",
  },
  {
    name: "Live coverage",
    numeric: true,
    cell: ({ monitor }) => monitor?.labelled
      ? twoLines(percent(monitor.coverage), `${interval(monitor.coverage_interval)}, ${plural(monitor.labelled, "row")}`)
      : "–",
  },
  {
    name: "Set size",
    numeric: true,
    cell: ({ live, monitor }) => live
      ? twoLines(size(monitor?.recent.mean_size ?? live.mean_size), `of ${plural(live.classes.length, "label")}`)
      : "–",
  },
];

function rowOf({ name, aliases, versions }) {
  const live = versions.find((version) => version.version === aliases.live);
  return { name, live, newest: versions.at(-1), status: live ? undefined : "not_live" };
}

async function check(row, signal) {
  try {
    row.monitor = await get(versionPath(row.live, "monitor"), signal);
    row.status = row.monitor.status;
  } catch (error) {
    if (signal.aborted || error.code === "unauthorized") throw error;
    Object.assign(row, { status: "unknown", error });
  }
}

async function checkAll(rows, signal) {
  const waiting = rows.filter((row) => row.live).values();
  const work = async () => {
    for (const row of waiting) await check(row, signal);
  };
  await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, work));
}

function summary(rows) {
  const isKnown = rows.every((row) => row.status);
  const having = (status) => (isKnown ? rows.filter((row) => row.status === status).length : null);
  const alarms = having("undercovering");
  return figures(
    ["Live models", count(rows.filter((row) => row.live).length), `of ${count(rows.length)}${having("unknown") ? `; ${having("unknown")} could not be checked` : ""}`],
    [STATUSES.undercovering.name, h(alarms ? "span.alarming" : "span", count(alarms)), "miss too many true labels"],
    [STATUSES.ok.name, count(having("ok")), `on the labels reported so far${having("unverified") ? `; ${having("unverified")} more unverified` : ""}`],
    [STATUSES.no_labels.name, count(having("no_labels")), "live coverage is unchecked"],
  );
}

export async function homePage(signal) {
  let { models } = await get("models", signal);
  if (!models.length) return newModelPage(signal, "Add your first model");
  const totals = h("div");
  const list = table({ noun: "models", columns: COLUMNS, textOf: (row) => row.name, pageSize: 20 });

  function show(rows) {
    fill(totals, summary(rows));
    list.show(rows.toSorted((a, b) => URGENCY.indexOf(a.status) - URGENCY.indexOf(b.status)));
  }

  show(models.map(rowOf));
  const { problems } = poll(signal, async () => {
    const rows = (models ?? (await get("models", signal)).models).map(rowOf);
    models = null;
    await checkAll(rows, signal);
    show(rows);
  });
  return [
    h("header.row",
      h("div.grow", h("h1", "Models"),
        h("p.muted", "Each answers with a set of labels. Coverage is how often that set holds the true one.")),
      h("a.button.primary", { href: "#/new" }, "Add a model")),
    problems,
    totals,
    h("div.card", list.element),
  ];
}
