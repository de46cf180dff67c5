import { methodName } from "../jobs/methods.js";
import { count } from "../lib/format.js";
import { usePages, useSettled } from "../lib/hooks.js";
import { choose, go, link, modelLink } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Input } from "../ui/fields.js";
import { Card, Page, When } from "../ui/layout.js";
import { Empty, Loaded } from "../ui/states.js";
import { Pager, Table } from "../ui/table.js";
import { AliasBadges, ModelLink, VerdictBadge } from "./labels.js";
import { ModelUpload } from "./upload.js";

const COLUMNS = [
  { title: "Name", cell: (model) => html`<${ModelLink} to=${model.name} />` },
  {
    title: "Latest version",
    cell: (model) => html`<span class="row">v${model.version}<${AliasBadges} ...${model} /></span>`,
  },
  {
    title: "Method",
    minor: true,
    cell: (model) =>
      html`<span class="row">${methodName(model.method)}<${VerdictBadge} ...${model} /></span>`,
  },
  { title: "Classes", numeric: true, minor: true, cell: (model) => count(model.classes.length) },
  { title: "Features", numeric: true, minor: true, cell: (model) => count(model.n_features) },
  {
    title: "Updated",
    numeric: true,
    minor: true,
    cell: (model) => html`<${When} time=${model.created_at} />`,
  },
];

export function ModelsPage({ query }) {
  const search = useSettled(query.search?.trim());
  const page = usePages("models", { search });
  const actions = html`
    <${ModelUpload} onDone=${(model) => go(modelLink(model.ref))} />
    <a class="button" href=${link("jobs/new", { kind: "train" })}>Train a model</a>`;
  const empty = search
    ? html`<${Empty} title="No such model">No name contains “${search}”.<//>`
    : html`<${Empty} title="No models yet" action=${html`<a class="button primary"
      href="#/">Get started</a>`}>
        Upload a source model, train one from labelled bags, or load the demo.
      <//>`;
  return html`<${Page} title="Models"
    lead="A version never changes. An alias says which one to serve." actions=${actions}>
    <${Card}>
      ${
        (search || query.search || page.data?.items.length !== 0) &&
        html`<div class="filters">
        <${Input} label="Search by name" type="search" maxlength="128" value=${query.search}
          onChange=${(text) => choose({ search: text })} />
      </div>`
      }
      <${Loaded} from=${page}>
        ${({ items }) =>
          items.length
            ? html`<${Table} label="Models" columns=${COLUMNS}
          rows=${items} />`
            : empty}
      <//>
      <${Pager} ...${page.pager} />
    <//>
  <//>`;
}
