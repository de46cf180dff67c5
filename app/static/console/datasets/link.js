import { path } from "../lib/api.js";
import { datasetName } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { link } from "../lib/router.js";
import { html } from "../lib/view.js";

/** A data set by its name. Jobs and models outlive their data sets. */
export function DatasetLink({ id }) {
  const { data, error } = useReply({ path: path`datasets/${id}` });
  if (error?.status === 404) return html`<span class="muted">a deleted data set</span>`;
  return html`<a href=${link(`datasets/${id}`)}>${data ? datasetName(data) : "a data set"}</a>`;
}
