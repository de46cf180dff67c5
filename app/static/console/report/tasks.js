// What a multi-task fit says: each task's gain, and which atoms it draws on.

import { Bar, extent } from "../charts/bars.js";
import { Heat, heaviest } from "../charts/heat.js";
import {
  count,
  decimal,
  metricName,
  percent,
  plural,
  points,
  wholePercent,
} from "../lib/format.js";
import { html, useMemo } from "../lib/view.js";
import { Card } from "../ui/layout.js";
import { LongTable, Pager, useSlice } from "../ui/table.js";

const MOST_ATOMS = 24;

function taskName({ task, label }) {
  return [task, label].filter((part) => part != null).join(" · ") || "all bags";
}

const measureOf = (task) => metricName(task.metric ?? "");

/** Points of AUC and points of accuracy do not add up, so each measure has its own mean. */
function summary([metric, tasks]) {
  const nGained = tasks.filter(({ gain }) => gain > 0).length;
  const mean = tasks.reduce((sum, { gain }) => sum + gain, 0) / tasks.length;
  const gained = `${count(nGained)} of ${plural(tasks.length, "task")} gained`;
  return `In ${metric}, ${gained}, and the mean change is ${points(mean)} points.`;
}

export function Tasks({ tasks, atoms }) {
  return html`<${Gains} tasks=${tasks} />
    ${tasks[0].alpha?.length > 0 && html`<${Atoms} tasks=${tasks} atoms=${atoms} />`}`;
}

function Gains({ tasks }) {
  const gains = tasks.map((task) => task.gain).filter((gain) => gain != null);
  const scale = extent(gains);
  const measure = (field) => (task) =>
    (task.metric === "accuracy" ? percent : decimal)(task[field]);
  const column = (title, field, cell, minor) => ({
    title,
    cell,
    minor,
    numeric: true,
    by: (task) => task[field],
  });
  const columns = [
    { title: "Task", cell: taskName, by: taskName },
    {
      title: "Measure",
      cell: measureOf,
    },
    column("Bags", "n_bags", (task) => count(task.n_bags), true),
    column("Alone", "independent", measure("independent"), true),
    column("Together", "score", measure("score")),
    column(
      "Gain, in points",
      "gain",
      (task) => html`<span class="with-bar">
      <${Bar} value=${task.gain ?? 0} ...${scale} /><span>${points(task.gain)}</span>
    </span>`,
    ),
  ];
  const measured = Map.groupBy(
    tasks.filter((task) => task.gain != null),
    measureOf,
  );
  const note = gains.length
    ? `On held-out bags, against an independent SVM. ${Array.from(measured, summary).join(" ")}`
    : "No bags could be held out, so the gains are unknown.";
  return html`<${Card} title="Each task's gain" note=${note}>
    <${LongTable} label="Tasks" columns=${columns} rows=${tasks} size=${10} />
  <//>`;
}

function Atoms({ tasks, atoms }) {
  const { places, rows } = useMemo(() => mixtures(tasks), [tasks]);
  const [shown, pager] = useSlice(rows, 15);
  const total = tasks[0].alpha.length;
  const cut =
    total > places.length ? ` These are the ${places.length} most used of ${count(total)}.` : "";
  const favoured = useMemo(
    () => atoms.filter((atom) => places.includes(atom.index)),
    [atoms, places],
  );
  const columns = [
    { title: "Atom", cell: (atom) => atom.index },
    {
      title: "Features that it favours",
      cell: (atom) =>
        atom.features
          .slice(0, 4)
          .map(({ name }) => name)
          .join(", "),
    },
  ];
  if (!tasks.some(({ alpha }) => alpha.some(Boolean))) {
    return html`<${Card} title="Tasks against atoms"
      note="No task draws on an atom, so there is no map to show." />`;
  }
  return html`<div class="columns">
    <${Card} title="Tasks against atoms"
      note="Each row is a task's mixture of atoms, in percent.${cut}">
      <${Heat} label="Tasks against atoms" corner="atom" columns=${places.map(String)}
        rows=${shown} />
      <${Pager} ...${pager} />
    <//>
    ${
      favoured.length > 0 &&
      html`<${Card} title="Atoms" note="An atom says which features may have large weights.">
      <${LongTable} label="Atoms" columns=${columns} rows=${favoured} size=${10} />
    <//>`
    }
  </div>`;
}

function mixtures(tasks) {
  const shares = tasks.map(({ alpha }) => {
    const sum = alpha.reduce((a, b) => a + b, 0) || 1;
    return alpha.map((weight) => weight / sum);
  });
  const use = shares[0].map((_, atom) => shares.reduce((sum, row) => sum + row[atom], 0));
  const places = heaviest(use, MOST_ATOMS);
  const peak = shares.reduce((most, row) => Math.max(most, ...row), 0) || 1;
  const cell = (task, share, atom) => ({
    share: share / peak,
    text: Math.round(100 * share) || "",
    title: `${taskName(task)}, atom ${atom}: ${wholePercent(share)}`,
  });
  const rows = tasks.map((task, row) => ({
    name: taskName(task),
    cells: places.map((atom) => cell(task, shares[row][atom], atom)),
  }));
  return { places, rows };
}
