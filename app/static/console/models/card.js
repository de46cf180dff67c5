import { path, send } from "../lib/api.js";
import { useRefresh, useReply } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { Download } from "../ui/actions.js";
import { Card } from "../ui/layout.js";
import { Loaded } from "../ui/states.js";

const asText = async (request, options) => (await send(request, options)).text();

/** The card tells the history too, so it follows `versions`. */
export function ModelCard({ model: { ref, name, version }, versions }) {
  const request = { path: path`models/${ref}/card`, saveAs: `${name}-${version}.md` };
  const card = useReply(request, { sender: asText });
  useRefresh(card, versions);
  return html`<${Card} title="Model card" note="All that is known of this version, as Markdown."
    actions=${html`<${Download} request=${request} label="Download" />`}>
    <${Loaded} from=${card}>${(text) => html`<pre tabindex="0">${text}</pre>`}<//>
  <//>`;
}
