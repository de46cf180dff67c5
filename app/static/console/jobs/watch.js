// Following a job. EventSource cannot send an API key, so its events are read through fetch.

import { authorization } from "../lib/access.js";
import { path, send, urlOf } from "../lib/api.js";

const RETRY_MILLISECONDS = 1500;

export const isUnfinished = (job) => ["queued", "running"].includes(job.status);

/**
 * Call `onJob` with the job at each change, and resolve to it once it has ended. While the
 * service is away, the last known job is given again with `stale` set.
 */
export async function watchJob(id, onJob, signal) {
  const request = { path: path`jobs/${id}` };
  let job = await send(request, { signal });
  for (;;) {
    onJob(job);
    if (!isUnfinished(job)) return job;
    try {
      for await (job of events(id, signal)) onJob(job);
      if (!isUnfinished(job)) return job;
    } catch {
      signal.throwIfAborted(); // anything else is told apart by the plain request below
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    job = await send(request, { signal }).catch((error) => {
      if (signal.aborted || (error.status >= 400 && error.status < 500)) throw error;
      return { ...job, stale: true };
    });
  }
}

async function* events(id, signal) {
  const url = urlOf({ path: path`jobs/${id}/events` });
  const response = await fetch(url, { signal, headers: authorization() });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    const newest = lines.findLast((line) => line.startsWith("data:"));
    const job = newest && JSON.parse(newest.slice("data:".length));
    if (job?.id === id) yield job; // the last event may be a problem instead
  }
}
