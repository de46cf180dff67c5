// One bag, and the instances that decided its label.

import { Bars } from "../charts/bars.js";
import { InstanceMap, instanceName } from "../charts/instance-map.js";
import { Sending } from "../files/form.js";
import { bagName, count, decimal, percent, signed } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { html, useMemo } from "../lib/view.js";
import { Curl } from "../ui/actions.js";
import { Dialog } from "../ui/dialog.js";
import { Figures } from "../ui/layout.js";
import { Loaded } from "../ui/states.js";
import { explanation } from "./request.js";

export function BagDialog({ row, reply: { model, classes }, bags, onClose }) {
  const request = explanation(bags, model, row.index);
  const reply = useReply(request);
  const figures = [
    ["Label", String(row.label)],
    row.probability != null && ["Probability", percent(row.probability)],
    row.threshold != null && [`“${classes[1]}” from`, percent(row.threshold)],
    row.review && ["Decision", "for review"],
    ["Score", decimal(row.score)],
    reply.data && ["Instances", count(reply.data.predictions[0].instances.length)],
  ];
  return html`<${Dialog} wide title=${bagName(row)} onClose=${onClose}>
    ${() => html`
      <${Figures} items=${figures} />
      ${
        reply.busy && bags.file
          ? html`<${Sending} progress=${reply.progress} />`
          : html`<${Loaded} from=${reply}>${({ predictions }) => html`<${Explanation}
            ...${predictions[0]} />`}<//>`
      }
      <div><${Curl} request=${request} to="explain this bag" /></div>`}
  <//>`;
}

function Explanation({ label, instances, baseline }) {
  const rows = useMemo(
    () =>
      instances.map((instance) => ({ name: instanceName(instance), value: instance.contribution })),
    [instances],
  );
  const total = instances.reduce((sum, instance) => sum + instance.contribution, 0);
  return html`<div class="columns">
    <${InstanceMap} instances=${instances} label=${String(label)} />
    <div class="stack">
      <div>
        <h3>Each instance's share of the score</h3>
        <p class="hint">Together ${signed(total)}, on top of a baseline of ${signed(baseline)}.</p>
      </div>
      <${Bars} label="Instances" rows=${rows} format=${signed} />
    </div>
  </div>`;
}
