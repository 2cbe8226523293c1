// Refits, with their progress.

import { call, get } from "../api.js";
import { modelLink } from "../router.js";
import { fill, h } from "./dom.js";
import { count, moment } from "./format.js";
import { poll } from "./polling.js";
import { badge, card, failure, banner, warnings } from "./widgets.js";

const MOST_JOBS = 5;
const BUSY_SECONDS = 0.5;
const TONES = { queued: "plain", running: "accent", succeeded: "good", failed: "bad", cancelled: "plain" };

const isActive = (job) => job.finished_at == null;

function jobItem(job, cancel) {
  const { done, total } = job.progress;
  return h("li.stack",
    h("div.row",
      badge(TONES[job.status], job.status[0].toUpperCase() + job.status.slice(1)),
      h("strong", job.model),
      h("span.muted.grow", moment(job.created_at)),
      isActive(job) && h("button", { "aria-label": `Cancel job ${job.id}`, onclick: () => cancel(job) }, "Cancel"),
      job.version != null && [
        h("span.muted", job.activated ? "It went live." : "It did not go live."),
        h("a.button", { href: modelLink(job.model, "overview", job.version) }, `Open version ${job.version}`),
      ]),
    isActive(job) && h("div.row",
      h("progress.grow", { max: total || null, value: total ? done : null, "aria-label": "Models fitted" }),
      total > 0 && h("span.muted", `${count(done)} of ${count(total)} models fitted`)),
    job.error && banner("bad", job.error, job.error_code),
    warnings(job.warnings));
}

/** The newest jobs of one model, or of all. Call `again` after starting one. */
export function jobList(signal, model = null, onEnd = () => {}) {
  const list = h("ul.jobs");
  const refusal = h("div.slot");
  const query = new URLSearchParams({ limit: MOST_JOBS, ...(model && { model }) });
  let drawn = null;
  let newestMade = null;

  const cancel = (job) => call("POST", `jobs/${job.id}/cancel`).then(again, (error) => fill(refusal, failure(error)));

  const { problems, again } = poll(signal, async () => {
    const { jobs } = await get(`jobs?${query}`, signal);
    const made = Math.max(0, ...jobs.map((job) => job.version));
    if (newestMade != null && made > newestMade) onEnd();
    newestMade = made;
    // Left alone while nothing changes, so that a click is not lost.
    if (drawn !== (drawn = JSON.stringify(jobs))) fill(list, jobs.map((job) => jobItem(job, cancel)));
    panel.hidden = !jobs.length;
    return jobs.some(isActive) ? BUSY_SECONDS : undefined;
  });
  const panel = card("Jobs", "They run on the server, and go on if you leave.", refusal, list);
  panel.hidden = true;

  return {
    element: [problems, panel],
    async again() {
      await again();
      panel.scrollIntoView({ block: "nearest" });
    },
  };
}
