import { DatasetLink } from "../datasets/link.js";
import { methodName } from "../jobs/methods.js";
import { fitFacts, Report } from "../jobs/report.js";
import { path } from "../lib/api.js";
import { anything, count, moment, plural, some } from "../lib/format.js";
import { useAll, useReply } from "../lib/hooks.js";
import { choose, go, link, modelLink } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Delete, Download } from "../ui/actions.js";
import { Card, Facts, Page, When } from "../ui/layout.js";
import { Guarded, Loaded, PendingPage } from "../ui/states.js";
import { LongTable } from "../ui/table.js";
import { Aliases, Promote } from "./aliases.js";
import { AliasBadges, ModelLink, VerdictBadge } from "./labels.js";

const PARENT = { title: "Models", href: link("models") };

const COLUMNS = [
  {
    title: "Version",
    cell: (model) => html`<span class="row">
      <a href=${modelLink(model.ref)}>v${model.version}</a><${AliasBadges} ...${model} />
    </span>`,
  },
  {
    title: "Method",
    cell: (model) =>
      html`<span class="row">${methodName(model.method)}<${VerdictBadge} ...${model} /></span>`,
  },
  {
    title: "Made",
    numeric: true,
    minor: true,
    cell: (model) => html`<${When} time=${model.created_at} />`,
  },
];

export function ModelPage({ id: name, query }) {
  const versions = useAll({ path: path`models/${name}/versions` });
  const ref = versions.data && `${name}:${query.version ?? versions.data[0].version}`;
  const shown = useReply(ref && { path: path`models/${ref}` });
  if (!ref) return html`<${PendingPage} from=${versions} title=${name} parent=${PARENT} />`;
  function deleted() {
    const left = versions.data.find((model) => model.ref !== shown.data.ref);
    if (!left) return go(PARENT.href);
    choose({ version: left.version });
    versions.reload();
  }
  return html`<${Page} title=${name} parent=${PARENT}
    lead=${plural(versions.data.length, "version")}>
    <div class="columns">
      <${Card} title="Versions">
        <${LongTable} label="Versions" columns=${COLUMNS} rows=${versions.data} size=${6}
          isCurrent=${(model) => model.ref === (shown.data?.ref ?? ref)} />
      <//>
      <${Aliases} name=${name} versions=${versions.data} onChange=${versions.reload} />
    </div>
    <${Loaded} from=${shown}>
      ${(model) => html`<${Version} model=${model} versions=${versions} onDeleted=${deleted} />`}
    <//>
  <//>`;
}

function Version({ model, versions, onDeleted }) {
  const { ref, name, version } = model;
  const other = model.source ?? versions.data.find((own) => own.version < version)?.ref;
  const exported = { path: path`models/${ref}/export`, saveAs: `${name}-${version}.npz` };
  return html`
    <header class="page-head section">
      <div><h2>Version ${version}</h2>${
        model.description &&
        html`<p
        class="muted">${model.description}</p>`
      }</div>
      <div class="row">
        <${Promote} model=${ref} class="primary" onDone=${versions.reload} />
        <a class="button" href=${link("compare", { a: other, b: ref })}>Compare</a>
        <a class="button" href=${link("jobs/new", { source: ref })}>Adapt</a>
        <a class="button" href=${link("predict", { model: ref })}>Predict</a>
        <${Delete} path=${path`models/${ref}`} what=${ref} onDone=${onDeleted}>
          This version is erased for good, and its number is never used again.
        <//>
      </div>
    </header>
    <div class="columns">
      <${Card} title="About" actions=${html`<${Download} request=${exported} label="Export" />`}>
        <${Facts} items=${factsOf(model)} />
      <//>
      <${Lineage} model=${model} />
    </div>
    ${
      model.report &&
      html`<${Guarded} key=${ref} title="The report cannot be shown">
      <${Report} report=${model.report} />
    <//>`
    }`;
}

function factsOf(model) {
  return [
    ["Classes", some(model.classes)],
    ["Features", count(model.n_features)],
    ["Codewords", count(model.n_codewords)],
    ["Encoder", model.feature_space],
    model.n_tasks && ["Tasks", some(model.tasks, 8)],
    ["Probabilities", anything(model.calibrated)],
    ["Measures drift", anything(model.has_drift_statistics)],
    ["Made", moment(model.created_at)],
    ...fitFacts(model.report?.params, model.report),
  ];
}

/** The ancestors of an imported model lived in another service, so they get no links. */
function Lineage({ model }) {
  const chain = [model, ...model.lineage];
  const imported = chain.findIndex((own) => own.method === "import");
  const entry = ({ ref, method, dataset, job }, place) => {
    const local = imported < 0 || place <= imported;
    return html`<li key=${place}>
      <strong>${local && place ? html`<${ModelLink} to=${ref} />` : ref}</strong>
      <p class="hint">
        ${methodName(method)}
        ${local && dataset && html`, on <${DatasetLink} id=${dataset} />`}
        ${local && job && html` · <a href=${link(`jobs/${job}`)}>job</a>`}
      </p>
    </li>`;
  };
  return html`<${Card} title="Lineage" note="This version, then each model that it came from.">
    <ol class="lineage">${chain.map(entry)}</ol>
  <//>`;
}
