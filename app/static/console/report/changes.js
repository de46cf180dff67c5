// How an adaptation changed the answers for the unlabelled bags. This says nothing of accuracy.

import { Bar, extent } from "../charts/bars.js";
import { count, percent, plural, wholePercent } from "../lib/format.js";
import { html, useMemo } from "../lib/view.js";
import { Card } from "../ui/layout.js";
import { LongTable } from "../ui/table.js";

export function Changes({ changes, classes }) {
  const { n_bags: nBags, n_changed: nChanged } = changes;
  const { source_shares: before, adapted_shares: after } = changes;
  const rows = useMemo(() => classes.map((label, place) => ({ label, place })), [classes]);
  const scale = extent([...before, ...after]);
  const column = (title, shares, colour) => ({
    title,
    numeric: true,
    by: ({ place }) => shares[place],
    cell: ({ place }) => html`<span class="with-bar">
      <${Bar} value=${shares[place]} colour=${colour} ...${scale} />
      <span>${percent(shares[place])}</span>
    </span>`,
  });
  const columns = [
    { title: "Answer", by: ({ label }) => label, cell: ({ label }) => String(label) },
    column("By the source", before, "other"),
    column("Now", after, "accent"),
  ];
  const note =
    `${count(nChanged)} of ${plural(nBags, "unlabelled bag")} (${wholePercent(nChanged / nBags)}) ` +
    "got another answer. Compare these shares with what you know of the site.";
  return html`<${Card} title="What changed" note=${note}>
    <${LongTable} dense label="Predicted class shares" columns=${columns} rows=${rows} size=${10} />
  <//>`;
}
