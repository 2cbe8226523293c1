// A field for each of a form's options, from the server's schema. An empty field is not sent.

import { get } from "../api.js";
import { h } from "../ui/dom.js";
import { prose } from "../ui/widgets.js";
import { METHODS } from "../ui/words.js";
import { field, suggesting } from "./fields.js";

// Plainer words than the schema's. An option or a value that is not here goes by the schema.
const WORDING = {
  alpha: { title: "α", description: "The share of misses allowed." },
  by: { title: "Break down by", description: "A column, if you like." },
  exclude: { title: "Leave out", description: "A column not to learn from." },
  group_column: { title: "Keep together by" },
  weight_column: { title: "Weigh rows by", description: "A column of numbers." },
  column_kinds: { title: "Kinds, where the guess is wrong", description: 'Such as {"zip": "category", "note": "text"}.' },
  header: { title: "Header row", names: { "": "Detect" } },
  decimal: { title: "Decimal mark", description: null, names: { "": "Detect", ".": "Point", ",": "Comma" } },
  method: { names: METHODS },
  score: { names: { aps: "APS", lac: "LAC", raps: "RAPS", saps: "SAPS", auto: "Whichever gives the smallest sets" } },
  scope: { title: "Promise holds", names: { marginal: "On average", label: "For each label", label_max: "For each label, by one threshold", group: "For each group", difficulty: "For hard and easy rows alike" } },
  estimator: { title: "Estimator", names: { svc: "Support vector machine", mlp: "Neural network", knn: "Nearest neighbours", naive_bayes: "Naive Bayes" } },
  mode: { title: "Stored rows", description: null, names: { replace: "Replace them", append: "Add to them" } },
  activate: { title: "New version", description: null, names: { "": "Goes live if it looks sound", true: "Goes live in any case", false: "Waits to be promoted" } },
};

const readable = (name) => String(name).replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());

let schemas = null;

/** The types that an option takes. A form gives an object, such as an estimator, by its name. */
function typesOf(schema) {
  if (schema.$ref) return typesOf(schemas[schema.$ref.split("/").at(-1)]);
  if (schema.anyOf) return schema.anyOf.flatMap(typesOf);
  const part = schema.items ?? schema.properties?.name;
  return part ? typesOf(part) : schema.type === "null" ? [] : [schema];
}

const valuesOf = (type) => type.enum ?? (type.type === "boolean" ? [true, false] : "const" in type ? [type.const] : []);

function optionField(name, schema, base) {
  const { title = readable(name), description, names, default: usual } = { ...schema, ...WORDING[name] };
  const hint = description && prose(description);
  const types = typesOf(schema);
  const values = types.flatMap(valuesOf);
  if (types.every((type) => valuesOf(type).length)) {
    const nameOf = (value) => names?.[value] ?? { true: "Yes", false: "No" }[value] ?? readable(value);
    const blank = usual != null ? nameOf(usual) : names?.[""] ?? (base?.guarantee ? "As before" : "Default");
    const others = values.filter((value) => value !== usual).map((value) => h("option", { value: String(value) }, nameOf(value)));
    return field(title, h("select", { name }, h("option", { value: "" }, blank), others), hint);
  }
  const [{ type, minimum, maximum, exclusiveMinimum, exclusiveMaximum }] = types;
  const placeholder = name === "alpha" ? base?.alpha ?? 0.1 : usual;
  if (values.length || !["number", "integer"].includes(type)) {
    const columns = (/column/i.test(description) && base?.columns) || [];
    return suggesting(title, { name, placeholder }, values.length ? values : columns, hint).element;
  }
  const range = { min: minimum ?? exclusiveMinimum, max: maximum ?? exclusiveMaximum, step: type === "number" && "any" };
  return field(title, h("input", { type: "number", name, placeholder, ...range }), hint);
}

/**
 * The fields of the schema `form` by name, for the version `base` or for a new model.
 * `showRelevant()` leaves only the options that apply with the values of the others.
 */
export async function optionFields(form, base, omitted) {
  schemas ??= (await get("openapi.json")).components.schemas;
  const { properties } = schemas[form];
  const names = Object.keys(properties).filter((name) => !omitted.includes(name));
  const fields = new Map(names.map((name) => [name, optionField(name, properties[name], base)]));
  const control = (name) => fields.get(name).querySelector("[name]");
  const valueOf = (name) =>
    control(name).value || (base?.[name] ?? base?.guarantee?.[name] ?? properties[name].default ?? properties[name]["x-default"]);
  const holds = ([name, values]) => !fields.has(name) || values.map(String).includes(String(valueOf(name)));

  function showRelevant() {
    for (const [name, element] of fields) {
      element.hidden = control(name).disabled = !Object.entries(properties[name]["x-only-with"] ?? {}).every(holds);
    }
  }

  showRelevant();
  return { fields, showRelevant };
}
