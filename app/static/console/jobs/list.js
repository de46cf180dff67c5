import { DatasetLink } from "../datasets/link.js";
import { duration, NONE, words } from "../lib/format.js";
import { usePages } from "../lib/hooks.js";
import { choose, link } from "../lib/router.js";
import { html, useEffect } from "../lib/view.js";
import { VerdictBadge } from "../models/labels.js";
import { Select } from "../ui/fields.js";
import { Icon } from "../ui/icon.js";
import { Card, Page, When } from "../ui/layout.js";
import { Empty } from "../ui/states.js";
import { Listing } from "../ui/table.js";
import { methodName } from "./methods.js";
import { jobTitle, Status, verbOf } from "./status.js";
import { isUnfinished } from "./watch.js";

const REFRESH_MILLISECONDS = 1500;
const STATUSES = ["", "queued", "running", "succeeded", "failed", "cancelled"];

function bagsOf({ dataset, dataset_name: name }) {
  if (!dataset) return "bags sent with the request";
  return name ?? html`<${DatasetLink} id=${dataset} />`;
}

const COLUMNS = [
  {
    title: "Job",
    cell: (job) => html`<a href=${link(`jobs/${job.id}`)}>${jobTitle(job)}</a>
      <span class="hint">${verbOf(job) === "Adapt" ? "to" : "on"} ${bagsOf(job)}</span>`,
  },
  {
    title: "Status",
    cell: (job) =>
      job.verdict ? html`<${VerdictBadge} ...${job} />` : html`<${Status} job=${job} />`,
  },
  { title: "Method", minor: true, cell: (job) => methodName(job.method) },
  { title: "Result", minor: true, cell: (job) => job.model ?? NONE },
  {
    title: "Took",
    numeric: true,
    minor: true,
    cell: (job) => duration(job.started_at, job.finished_at),
  },
  {
    title: "Submitted",
    numeric: true,
    minor: true,
    cell: (job) => html`<${When} time=${job.created_at} />`,
  },
];

export function JobsPage({ query: { status } }) {
  const page = usePages("jobs", { status });
  useEffect(() => {
    if (!page.data?.items.some(isUnfinished)) return;
    const timer = setTimeout(page.reload, REFRESH_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [page.data]);
  const start = html`<a class="button primary" href=${link("jobs/new")}><${Icon}
    name="plus" />New job</a>`;
  const empty = status
    ? html`<${Empty} title="No such jobs">No job has this status now.<//>`
    : html`<${Empty} title="No jobs yet">A job trains a model, or adapts one to a new site.<//>`;
  return html`<${Page} title="Jobs" lead="Training and adaptation, newest first." actions=${start}>
    <${Card}>
      ${
        (status || page.data?.items.length !== 0) &&
        html`<div class="filters">
        <${Select} label="Status" value=${status} onChange=${(chosen) => choose({ status: chosen })}
          options=${STATUSES.map((own) => [own, words(own || "all")])} />
      </div>`
      }
      <${Listing} label="Jobs" page=${page} columns=${COLUMNS} keyOf=${(job) => job.id}
        empty=${empty} />
    <//>
  <//>`;
}
