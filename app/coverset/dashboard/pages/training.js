// The tabs that make a new version from a file.

import { call, versionPath } from "../api.js";
import { uploadForm } from "../forms/upload.js";
import { go, modelLink } from "../router.js";
import { jobList } from "../ui/jobs.js";
import { card, banner } from "../ui/widgets.js";

/** The API asks which base is meant in this case. Here the page names it, so the page says so. */
function newerUpload(model, version) {
  const since = Math.max(version.version, model.aliases.live ?? 0);
  const isBase = (upload) => model.versions.some((each) => each.base_version === upload.version);
  const upload = model.versions.findLast((each) => !each.guarantee && each.version > since && !isBase(each));
  return upload && banner("warn",
    `Version ${upload.version} is a newer upload that was never calibrated. To start from that one, pick it above.`);
}

export async function calibrateTab({ model, version, signal }) {
  const form = await uploadForm({
    action: "Calibrate",
    schema: "CalibrateForm",
    base: version,
    async send(body) {
      const made = await call("POST", versionPath(version, "calibrate/file"), { body });
      const news = `Version ${made.version} is calibrated${made.activated ? " and live" : ", and is not live"}.`;
      const reason = made.warnings.find(({ code }) => code === "live_not_moved")?.message;
      if (!signal.aborted) go(modelLink(model.name, "overview", made.version), reason ?? news);
    },
  });
  const explanation = "Keeps the classifier, and makes a new version from labelled rows that it has never seen.";
  return [newerUpload(model, version), card(`Calibrate version ${version.version}`, explanation, form)];
}

export async function refitTab({ model, version, signal, refreshHeader }) {
  const jobs = jobList(signal, model.name, refreshHeader);
  const form = await uploadForm({
    action: "Refit",
    schema: "RefitForm",
    base: version,
    send: (body) => call("POST", versionPath(version, "refit/file"), { body }).then(jobs.again),
  });
  const explanation = "Trains the classifier again and calibrates it, as a new version. The live one answers meanwhile.";
  return [newerUpload(model, version), card(`Refit version ${version.version}`, explanation, form), jobs.element];
}
