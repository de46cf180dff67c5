// How a version has done in service, period by period.

import { Trend } from "../charts/trend.js";
import {
  count,
  interval,
  moment,
  NONE,
  percent,
  plural,
  some,
  wholePercent,
} from "../lib/format.js";
import { html, useMemo } from "../lib/view.js";
import { Figures } from "../ui/layout.js";
import { Finding } from "../ui/states.js";
import { PagedTable } from "../ui/table.js";

const HOUR = 3_600_000;
const LENGTHS = { hour: HOUR, day: 24 * HOUR, week: 7 * 24 * HOUR };

export function Performance({ performance }) {
  const { period, periods } = performance;
  const rows = useMemo(() => periods.toReversed(), [periods]);
  const style = period === "hour" ? { hour: "2-digit", minute: "2-digit" } : {};
  const format = new Intl.DateTimeFormat(undefined, {
    month: "short",
    day: "numeric",
    timeZone: "UTC",
    ...style,
  });
  const when = (time) => format.format(new Date(time));
  const measured = (own) => `${percent(own.accuracy)} (${interval(own)})`;
  // The axis counts periods from the first, so that its ticks fall on their starts.
  const first = Date.parse(periods[0].start);
  const placeOf = ({ start }) => (Date.parse(start) - first) / LENGTHS[period];
  const points = periods
    .filter((own) => own.accuracy != null)
    .map((own) => ({
      ...own,
      x: placeOf(own),
      text: `${when(own.start)}: ${measured(own)}, of ${plural(own.n_labelled, "label")}`,
    }));
  const callback = (x) => when(first + x * LENGTHS[period]);
  const ticks = { precision: 0, includeBounds: false, callback };
  const axis = { min: -0.5, max: placeOf(periods.at(-1)) + 0.5, ticks };
  const columns = [
    { title: "From, in UTC", cell: (own) => when(own.start) },
    { title: "Predictions", numeric: true, cell: (own) => count(own.n_predictions) },
    { title: "Answers", minor: true, cell: (own) => commonest(own.class_shares) },
    {
      title: "Confidence",
      numeric: true,
      minor: true,
      cell: (own) => percent(own.mean_confidence),
    },
    { title: "Labelled", numeric: true, minor: true, cell: (own) => count(own.n_labelled) },
    { title: "Accuracy", cell: (own) => (own.accuracy == null ? NONE : measured(own)) },
  ];
  const totals = [
    ["Predictions", count(performance.n_predictions)],
    ["With a true label", count(performance.n_labelled)],
  ];
  return html`
    <div class="columns"><${Course} ...${performance} /><${Figures} items=${totals} /></div>
    ${
      points.length > 0 &&
      html`<${Trend} label="Accuracy in service" points=${points}
      x=${axis} />`
    }
    <${PagedTable} label="Periods" columns=${columns} rows=${rows} size=${7} />`;
}

function Course({ decline, n_labelled: nLabelled }) {
  if (decline) {
    const [before, after] = [decline.accuracy_before, decline.accuracy_after].map(wholePercent);
    return html`<${Finding} tone="bad" icon="down" title="Accuracy is declining">
      From ${before} to ${after}, most likely since ${moment(decline.since)}. Adapt it to recent bags.
    <//>`;
  }
  if (!nLabelled) {
    return html`<${Finding} icon="alert" title="Accuracy is not known">
      Send true labels below, as they come in.
    <//>`;
  }
  return html`<${Finding} icon="equal" title="No decline found">
    So far as ${plural(nLabelled, "true label")} can tell.
  <//>`;
}

function commonest(shares) {
  const given = Object.entries(shares).filter(([, share]) => share);
  given.sort(([, a], [, b]) => b - a);
  return some(
    given.map(([label, share]) => `${label} (${wholePercent(share)})`),
    3,
  );
}
