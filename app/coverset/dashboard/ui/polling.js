// Keeping a page current.

import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

export const REFRESH_SECONDS = 30;

/**
 * Run `step` now, and then while the page is in view. It may return the seconds to wait.
 * `problems` is an element that says why the page is stale, and `again` runs the step at once.
 */
export function poll(signal, step) {
  const problems = h("div.slot");
  let timer;
  let running = Promise.resolve();

  async function run() {
    clearTimeout(timer);
    if (signal.aborted) return;
    let seconds;
    try {
      seconds = await step();
      fill(problems);
    } catch (error) {
      fill(problems, failure(error));
      // The user has declined to give a key.
      if (error.code === "unauthorized") return;
    }
    timer = setTimeout(() => document.hidden || again(), 1000 * (seconds ?? REFRESH_SECONDS));
  }

  const again = () => (running = running.then(run));
  document.addEventListener("visibilitychange", () => document.hidden || again(), { signal });
  return { problems, again, started: again() };
}
