// Putting the demo's data sets and source model into the service, unless they are there.

import { watchJob } from "../jobs/watch.js";
import { path, send, sendAll } from "../lib/api.js";
import { labelled } from "../lib/format.js";

const MODEL = "demo-digits";
const SHARES = Object.fromEntries(Array.from({ length: 10 }, (_, digit) => [digit, 0.1]));
const PARTS = {
  source: "Demo: first site",
  test: "Demo: new site, for testing",
  unlabelled: "Demo: new site",
};

export const isDemoSite = (dataset) => dataset.name === PARTS.unlabelled;

/** Resolve to the choices of an adaptation's form. The new site's bags start without labels. */
export async function loadDemo({ signal, onProgress }) {
  onProgress({ label: "Loading the digits…" });
  const stored = await sendAll({ path: "datasets" }, { signal });
  const ids = {};
  for (const [part, name] of Object.entries(PARTS)) {
    const found = stored.find((own) => own.name === name && !(isDemoSite(own) && labelled(own)));
    ids[part] = (found ?? (await store(part, signal))).id;
  }
  const source =
    (await trainedOn(ids.source, signal)) ?? (await train(ids.source, signal, onProgress));
  const params = JSON.stringify({ class_shares: SHARES });
  return { source, dataset: ids.unlabelled, name: null, method: null, outcome: null, params };
}

async function store(part, signal) {
  const file = await send({ path: `demo/${part}.npz`, saveAs: part }, { signal });
  return send({ path: "datasets", query: { name: PARTS[part] }, file }, { signal });
}

async function trainedOn(dataset, signal) {
  const models = await sendAll({ path: "models", query: { search: MODEL } }, { signal });
  if (!models.some((model) => model.name === MODEL)) return null;
  const versions = await sendAll({ path: path`models/${MODEL}/versions` }, { signal });
  return versions.find((model) => model.dataset === dataset && !model.source)?.ref;
}

async function train(dataset, signal, onProgress) {
  const { id } = await send({ path: "train", json: { name: MODEL, dataset } }, { signal });
  const show = ({ status, progress }) =>
    onProgress(
      status === "queued"
        ? { label: "Waiting for a worker to train the source model…" }
        : { label: "Training the source model…", value: progress },
    );
  const job = await watchJob(id, show, signal);
  if (!job.model) throw new Error(job.error ?? `The training job was ${job.status}.`);
  return job.model;
}
