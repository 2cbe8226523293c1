// The choices that calibrating and refitting offer. Left alone, each is inherited or the default.

import { h } from "./dom.js";
import { choice, columnField, field, shareInput, textField } from "./fields.js";
import { METHODS } from "./words.js";

const ESTIMATORS = {
  random_forest: "Random forest",
  logistic_regression: "Logistic regression",
  extra_trees: "Extra trees",
  gradient_boosting: "Gradient boosting",
  svc: "Support vector machine",
  mlp: "Neural network",
  knn: "Nearest neighbours",
  naive_bayes: "Naive Bayes",
};

// In what follows, `base` is the version to start from, or null for a new model.
const usual = (base) => ({ "": base?.guarantee ? "As before" : "Default" });

export const estimatorField = (base) =>
  choice("Estimator", "estimator", base ? { "": "As before", ...ESTIMATORS } : ESTIMATORS);

export const versionFields = () => [
  choice("Stored rows", "mode", { "": "Replace them", append: "Add to them" }),
  choice("New version", "activate", { "": "Goes live if it looks sound", true: "Goes live in any case", false: "Waits to be promoted" }),
];

export const calibrationFields = (base) => [
  choice("Promise holds", "scope", { ...usual(base), marginal: "On average", label: "For each label", label_max: "For each label, by one threshold", group: "For each group" }),
  columnField("Group by", "group_by", base?.columns ?? [], "The column, for a promise per group."),
  choice("Score", "score", { ...usual(base), aps: "APS", lac: "LAC", raps: "RAPS" }),
  choice("Randomization", "randomization", { ...usual(base), hashed: "Hashed", fresh: "Fresh", none: "None" }),
  field("Confidence", shareInput({ name: "confidence" }), "For split: the chance that this very calibration covers 1 − α."),
];

export const trainingFields = (base) => [
  choice("Method", "method", { ...usual(base), ...METHODS }),
  field("Folds", h("input", { type: "number", name: "folds", min: 2 }), "For CV+."),
  textField("Keep together by", "group_column", "A column whose equal values share a fold."),
  columnField("Leave out", "exclude", base?.columns ?? [], "A column not to learn from."),
  calibrationFields(base),
];
