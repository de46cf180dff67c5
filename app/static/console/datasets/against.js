// A data set as a model sees it: how far it has drifted, and which bags to label next.

import { Bars } from "../charts/bars.js";
import { bagName, number, tenths } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useMemo, useRef, useState } from "../lib/view.js";
import { Copy, Curl } from "../ui/actions.js";
import { Select } from "../ui/fields.js";
import { Card } from "../ui/layout.js";
import { ModelPicker, useModels } from "../ui/pickers.js";
import { Finding, Loaded } from "../ui/states.js";

const COUNTS = ["10", "20", "50", "100", "200"].map((amount) => [amount, amount]);

export function AgainstModel({ dataset, model }) {
  const models = useModels();
  const question = { model, dataset: dataset.id };
  return html`
    <${Card} title="Against a model"
      note="See how far these bags have drifted, and which to label next.">
      <${ModelPicker} models=${models} value=${model} onChange=${(ref) => choose({ model: ref })} />
    <//>
    ${
      model &&
      html`<div class="columns">
      <${Drift} request=${{ path: "drift", json: question }} />
      <${Suggestions} question=${question} any=${dataset.n_unlabelled > 0} />
    </div>`
    }`;
}

function Drift({ request }) {
  return html`<${Card} title="Drift" actions=${html`<${Curl} request=${request}
    to="measure drift" />`}>
    <${Loaded} from=${useReply(request)}>${(drift) => html`<${DriftResult} ...${drift} />`}<//>
  <//>`;
}

function DriftResult({ drifted, score, threshold, message, features }) {
  const rows = useMemo(
    () =>
      features.map(({ index, name, shift, kind }) => ({
        name: `${name ?? `feature ${index}`}${kind === "level" ? "" : ` (${kind})`}`,
        value: shift,
      })),
    [features],
  );
  if (drifted == null)
    return html`<${Finding} icon="alert" title="Drift cannot be told">${message}<//>`;
  const look = drifted
    ? { tone: "warn", icon: "alert", title: "These bags have drifted" }
    : { tone: "good", icon: "check", title: "No drift found" };
  return html`
    <${Finding} ...${look}>${message}<//>
    <p class="hint">
      ${`The score is ${number(score)}, and above ${number(threshold)} is drift. `}
      ${rows.length > 0 && "These features moved most, in standard deviations:"}
    </p>
    <${Bars} label="Features that moved most" rows=${rows} format=${tenths} />`;
}

function Suggestions({ question, any }) {
  const [amount, setAmount] = useState("20");
  const request = { path: "suggest", json: { ...question, count: Number(amount) } };
  const reply = useReply(any && request);
  const list = useRef();
  if (!any)
    return html`<${Card} title="Label these next" note="Every bag here has a label already." />`;
  return html`<${Card} title="Label these next"
    note="The unlabelled bags that would teach the model most."
    actions=${html`<${Curl} request=${request} to="choose bags to label" />`}>
    <${Loaded} from=${reply}>
      ${({ bags }) => html`<ol class="ranking" ref=${list}>
        ${bags.map((bag) => html`<li>${bagName(bag)}</li>`)}
      </ol>
      ${
        bags.some((bag) => bag.id == null) &&
        html`<p
        class="hint">A bag without an id goes by its place in the file, from 0.</p>`
      }`}
    <//>
    <div class="row bottom">
      <${Select} label="How many" options=${COUNTS} value=${amount} onChange=${setAmount} />
      ${
        reply.data &&
        html`<${Copy} label="Copy the list" fallback=${list}
        text=${reply.data.bags.map((bag) => bag.id ?? bag.index).join("\n")} />`
      }
    </div>
  <//>`;
}
