// Nobody can read a digit from its bag's map, so the demo stands in for the person who labels.

import { mayManage } from "../lib/access.js";
import { send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { ActionButton } from "../ui/actions.js";
import { isDemoSite } from "./demo.js";

export function DemoLabels({ dataset, bags, onLabels }) {
  const action = useAction(async (options) => {
    const truth = new Map(Object.entries(await send({ path: "demo/labels" }, options)));
    onLabels(
      bags.filter(({ id }) => truth.has(id)).map((bag) => ({ bag, label: truth.get(bag.id) })),
    );
  });
  if (!isDemoSite(dataset) || !mayManage() || !bags.length) return null;
  return html`<${ActionButton} action=${action} class="primary">Fill in the demo's true labels<//>`;
}
