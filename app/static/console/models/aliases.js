// Promoting and rolling back. Each first asks the service what the move would do.

import { path } from "../lib/api.js";
import { useRefresh, useReply, useSettled } from "../lib/hooks.js";
import { entry } from "../lib/outcomes.js";
import { go, modelLink } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Delete, RequestForm } from "../ui/actions.js";
import { DialogButton } from "../ui/dialog.js";
import { Input, NAME_RULE } from "../ui/fields.js";
import { Badge, Card } from "../ui/layout.js";
import { Loaded, Warnings } from "../ui/states.js";
import { ACTIONS, Table } from "../ui/table.js";

export function Promote({ model, onDone = () => go(modelLink(model)), ...button }) {
  return html`<${DialogButton} label="Promote" title="Promote ${model}" ...${button}>
    ${(close) => html`<${Promotion} model=${model} onDone=${() => (close(), onDone())} />`}
  <//>`;
}

function Promotion({ model, onDone }) {
  const [name, version] = model.split(":");
  const [typed, setTyped] = useState("production");
  const alias = useSettled(typed);
  const request = {
    method: "PUT",
    path: path`models/${name}/aliases/${alias}`,
    json: { version: Number(version) },
  };
  const isSound = alias === typed && new RegExp(`^${NAME_RULE.pattern}$`).test(alias);
  return html`<${Move} request=${isSound && request} label="Promote" onDone=${onDone}>
    <${Input} label="Alias" ...${NAME_RULE} hint="${NAME_RULE.title}." value=${typed}
      onChange=${setTyped} />
  <//>`;
}

/** The move is made only from where its preview found the alias. */
function Move({ request, label, onDone, children }) {
  const [reason, setReason] = useState("");
  const adding = (fields) => request && { ...request, json: { ...request.json, ...fields } };
  const trial = useReply(adding({ dry_run: true }));
  const { version, previous_version: before, warnings = [] } = trial.data ?? {};
  const isIdle = trial.data && version === before;
  const warns = warnings.length > 0 && !isIdle;
  return html`<${RequestForm} label=${warns ? `${label} anyway` : label}
    request=${adding({ reason: reason || undefined, expected_version: before ?? 0 })}
    kind=${warns ? "danger" : "primary"} unready=${!trial.data || isIdle} to="move the alias"
    subject=${request?.path ?? ""} onError=${trial.reload} onDone=${onDone}>
    ${children}
    ${
      !isIdle &&
      html`<${Input} label="Reason" maxlength="2000" value=${reason} onChange=${setReason}
        hint="Optional. It is kept in the model's history." />`
    }
    <${Loaded} from=${trial}>${(move) => html`<${Effect} ...${move} />`}<//>
  <//>`;
}

function Effect({ name, alias, version, previous_version: before, warnings }) {
  if (before === version) {
    return html`<p>v${version} serves as <code>${name}:${alias}</code> already, so nothing moves.</p>`;
  }
  const instead = before ? `, instead of v${before}` : "";
  return html`
    <p>Requests for <code>${name}:${alias}</code> will get v${version} at once${instead}.</p>
    <${Warnings} texts=${warnings} />`;
}

export function Aliases({ name, versions, onChange }) {
  const rows = versions.flatMap(({ aliases, version }) =>
    aliases.map((alias) => ({ alias, version })),
  );
  const latest = useReply(rows.length > 0 && { path: path`models/${name}` });
  useRefresh(latest, versions);
  const isFirst = (alias) => entry(latest.data?.rollback_versions, alias) === null;
  const first = rows.map(({ alias }) => alias).filter(isFirst);
  const actions = ({ alias }) => html`<span class="row end">
    <${DialogButton} class="quiet" label="Roll back" aria-label="Roll back ${alias}"
      title="Roll back ${name}:${alias}" disabled=${latest.busy || isFirst(alias)}>
      ${(close) => html`<${Move} request=${{ path: path`models/${name}/aliases/${alias}/rollback` }}
        label="Roll back" onDone=${() => (close(), onChange())} />`}
    <//>
    <${Delete} class="quiet" label="Remove" aria-label="Remove ${alias}" what="${name}:${alias}"
      path=${path`models/${name}/aliases/${alias}`} onDone=${onChange}>
      Requests that use this alias will fail. The version itself stays.
    <//>
  </span>`;
  const columns = [
    {
      title: "Alias",
      cell: ({ alias }) => html`<${Badge} tone="alias">${alias}<//>`,
    },
    {
      title: "Serves",
      cell: ({ version }) => html`<a href=${modelLink(`${name}:${version}`)}>v${version}</a>`,
    },
    { title: ACTIONS, cell: actions },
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
    ${first.length > 0 && html`<p class="hint">No version to go back to: ${first.join(", ")}.</p>`}
  <//>`;
}
