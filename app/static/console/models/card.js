import { path, send } from "../lib/api.js";
import { useRefresh, useReply } from "../lib/hooks.js";
import { known, outcomesOf } from "../lib/outcomes.js";
import { choose } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Download } from "../ui/actions.js";
import { Card } from "../ui/layout.js";
import { OutcomePicker } from "../ui/pickers.js";
import { Loaded } from "../ui/states.js";

const NOTE = "All that is known of this version. It names no bag or patient.";
const TAGS = new Set("p ul ol li strong table thead tbody tr th td".split(" "));
const HEADINGS = new Map([
  ["h1", "h3"],
  ["h2", "h4"],
]);

async function asPage(request, options) {
  const text = await (await send(request, options)).text();
  return new DOMParser().parseFromString(text, "text/html").body;
}

/** Only text and a few bare tags are taken over, so nothing in a card can act on the console. */
function drawn(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data;
  const tag = TAGS.has(node.localName) ? node.localName : (HEADINGS.get(node.localName) ?? "div");
  const element = html`<${tag}>${Array.from(node.childNodes, drawn)}<//>`;
  return tag === "table" ? html`<div class="table dense">${element}</div>` : element;
}

/** The card tells the history too, so it follows `versions`. */
export function ModelCard({ model, versions, query }) {
  const outcome = known(query.outcome, model);
  const request = {
    path: path`models/${model.ref}/card`,
    query: { outcome },
    saveAs: `${model.name}-${model.version}.md`,
  };
  const card = useReply({ ...request, query: { outcome, output: "html" } }, { sender: asPage });
  useRefresh(card, versions);
  const actions = html`
    <div class="inline">
      <${OutcomePicker} names=${outcomesOf(model)} none="All of them" value=${outcome}
        onChange=${(name) => choose({ outcome: name })} />
    </div>
    <${Download} request=${request} label="Download" />`;
  return html`<${Card} title="Model card" note=${NOTE} actions=${actions}>
    <${Loaded} from=${card}>${(body) => html`<article class="prose">${drawn(body)}</article>`}<//>
  <//>`;
}
