// What promises and statuses mean, in plain words.

import { atLeast, count, labelText, target } from "./format.js";

export const METHODS = {
  split: "Split",
  cv_plus: "CV+",
  jackknife_plus: "Jackknife+",
  jackknife_minmax: "Jackknife minmax",
};

export const SCOPES = {
  marginal: "on average",
  label: "for each true label",
  label_max: "for each true label",
  group: "for each group",
  difficulty: "for hard and easy rows alike",
};

// In the order of urgency.
export const STATUSES = {
  undercovering: {
    tone: "bad",
    name: "Undercovering",
    meaning: "The promise is not being kept: sets miss, or decisions are wrong, more often than chance explains. Calibrate or refit on recent rows.",
  },
  unverified: {
    tone: "warn",
    name: "Unverified",
    meaning: "The rows with true labels look picked, so they cannot speak for the rest. Label the other rows too.",
  },
  unknown: { tone: "warn", name: "Status unknown" },
  ok: {
    tone: "good",
    name: "No alarm",
    meaning: "The true labels reported so far have not set off the alarm.",
  },
  no_labels: {
    tone: "plain",
    name: "No labels yet",
    meaning: "Live coverage is unchecked. Send `ids` with `predict_set`, and the true labels to `feedback` later.",
  },
  not_live: { tone: "plain", name: "Not live" },
};

const MOST_NAMED = 10;

/** A sentence that names the labels or groups that fall short, if any do. */
export function shortFor(strata) {
  const more = strata.length > MOST_NAMED ? ` and ${count(strata.length - MOST_NAMED)} more` : "";
  return strata.length ? ` It falls short for ${strata.slice(0, MOST_NAMED).map(labelText).join(", ")}${more}.` : "";
}

export const isProven = (guarantee) => guarantee.proven != null && guarantee.proven >= guarantee.target;

export function proof(guarantee) {
  if (guarantee.proven == null) return "not proven";
  return isProven(guarantee) ? "proven" : `${atLeast(guarantee.proven)} proven`;
}

export function promise(guarantee) {
  const verb = isProven(guarantee) ? "hold the true label at least" : "aim to hold the true label";
  return `Sets ${verb} ${target(guarantee.target)} of the time, ${SCOPES[guarantee.scope]}.`;
}

export function smallPrint({ guarantee, coverage_floor: floor }) {
  const condition = "as long as new rows resemble the calibration rows";
  if (guarantee.proven == null) return "No theorem covers this calibration, so check it on labelled rows.";
  if (!isProven(guarantee)) {
    return `${METHODS[guarantee.method]} usually meets its aim. Theory proves ${atLeast(guarantee.proven)}, ${condition}.`;
  }
  const luck = floor
    ? ` Calibrations vary by chance: this one covers ${atLeast(floor.level)} or more, with probability ${target(floor.probability)}.`
    : "";
  return `Theory proves this, ${condition}.${luck}`;
}
