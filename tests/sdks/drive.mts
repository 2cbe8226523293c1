// Compiled beside sdk.d.ts, which openapi-typescript has generated.
import { readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { paths } from "./sdk.js";

const [baseUrl, name] = process.argv.slice(2);
const client = createClient<paths>({ baseUrl });
const params = { path: { name } };
const data: { rows: number[][]; labels: string[] } = JSON.parse(readFileSync("data.json", "utf8"));

function ok<Data>(answer: { data?: Data; error?: { detail: string } }): Data {
  if (answer.data === undefined) throw new Error(answer.error?.detail);
  return answer.data;
}

// The generator types a file as a string, so the form is made by hand.
const form = new FormData();
form.set("model", new Blob([readFileSync("model.skops")]), "model.skops");
const uploaded = ok(
  await client.POST("/models/{name}/versions/file", {
    params,
    body: { model: "" },
    bodySerializer: () => form,
  }),
);

const calibrated = ok(await client.POST("/models/{name}/calibrate", { params, body: data }));
if (!("version" in calibrated)) throw new Error("This was a dry run.");

const predict = "/models/{name}/predict_set";
const answer = ok(await client.POST(predict, { params, body: { rows: data.rows } }));

let job = ok(await client.POST("/models/{name}/refit", { params, body: { ...data, folds: 2 } }));
while (job.finished_at === null) {
  await setTimeout(100);
  job = ok(await client.GET("/jobs/{job_id}", { params: { path: { job_id: job.id } } }));
}

// @ts-expect-error: the types must catch this, as the server does.
const { error } = await client.POST(predict, { params, body: { rows: data.rows, alpha: "low" } });

console.log(
  JSON.stringify({
    uploaded: uploaded.version,
    calibrated: [calibrated.version, calibrated.n],
    sets: answer.sets,
    job: [job.status, job.version],
    error: [error?.status, error?.code],
  }),
);
