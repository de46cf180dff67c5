// Promoting and rolling back: both point an alias at a version.

import { path } from "../lib/api.js";
import { useAll } from "../lib/hooks.js";
import { go, modelLink } from "../lib/router.js";
import { kept } from "../lib/store.js";
import { html, useState } from "../lib/view.js";
import { Delete, RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Input, NAME_RULE, Select } from "../ui/fields.js";
import { Badge, Card } from "../ui/layout.js";
import { versionName } from "../ui/pickers.js";
import { Table } from "../ui/table.js";

export function Promote({ model, onDone = () => go(modelLink(model)), ...button }) {
  const [name, version] = model.split(":");
  return html`<${DialogButton} label="Promote" title="Promote ${model}" ...${button}>
    ${(close) => html`<${Move} name=${name} alias="production" version=${version} label="Promote"
      onDone=${() => (close(), onDone())} />`}
  <//>`;
}

export function Aliases({ name, versions, onChange }) {
  const rows = versions.flatMap(({ aliases, version }) =>
    aliases.map((alias) => ({ alias, version })),
  );
  const actions = ({ alias, version }) => {
    const target = rollbackTarget(name, alias, version, versions);
    return html`<span class="row end">
      ${
        target &&
        html`<${DialogButton} class="quiet" label="Roll back" aria-label="Roll back ${alias}"
        title="Roll back ${name}:${alias}">
        ${(close) => html`<${Move} name=${name} alias=${alias} version=${String(target)} fixedAlias
          label="Roll back" onDone=${() => (close(), onChange())} />`}
      <//>`
      }
      <${Delete} class="quiet" label="Remove" aria-label="Remove ${alias}" what="${name}:${alias}"
        path=${path`models/${name}/aliases/${alias}`} onDone=${onChange}>
        Requests that use this alias will fail. The version itself stays.
      <//>
    </span>`;
  };
  const columns = [
    { title: "Alias", cell: ({ alias }) => html`<${Badge} tone="alias">${alias}<//>` },
    { title: "Serves", cell: ({ version }) => `v${version}` },
    { title: html`<span class="unseen">Actions</span>`, cell: actions },
  ];
  const note = rows.length
    ? "Programs ask for name:alias, so a move needs no change on their side."
    : "None yet. Promote a version to give it a name that programs can rely on.";
  return html`<${Card} title="Aliases" note=${note}>
    ${
      rows.length > 0 &&
      html`<${Table} label="Aliases" columns=${columns} rows=${rows}
      keyOf=${(row) => row.alias} />`
    }
  <//>`;
}

/** Where the alias was before this tab promoted it, or else the next older version. */
function rollbackTarget(name, alias, current, versions) {
  const [from, to] = (kept.get(`${name}:${alias}`) ?? "").split(">").map(Number);
  const before = to === current && versions.find(({ version }) => version === from && from !== to);
  return (before || versions.find(({ version }) => version < current))?.version;
}

function Move({ name, fixedAlias, label, onDone, ...initial }) {
  const { data: all = [] } = useAll({ path: path`models/${name}/versions` });
  const [alias, setAlias] = useState(initial.alias);
  const [version, setVersion] = useState(initial.version);
  const request = {
    method: "PUT",
    path: path`models/${name}/aliases/${alias}`,
    json: { version: Number(version) },
  };
  function done(moved) {
    if (!fixedAlias) kept.set(`${name}:${alias}`, `${moved.previous_version}>${moved.version}`);
    onDone();
  }
  const now = all.find((model) => model.aliases.includes(alias));
  const instead = now && String(now.version) !== version ? `, instead of v${now.version}` : "";
  const field = fixedAlias
    ? html`<${Select} label="To version" value=${version} onChange=${setVersion}
        options=${all.map((model) => [String(model.version), versionName(model)])} />`
    : html`<${Input} label="Alias" ...${NAME_RULE} value=${alias} onChange=${setAlias} />`;
  return html`<${RequestForm} request=${request} label=${label} to="move the alias" onDone=${done}>
    ${field}
    <p>Requests for <code>${name}:${alias}</code> will get v${version} at once${instead}.</p>
  <//>`;
}
