// What a stored data set and the preview of one both show.

import { bagName, count, labelled, NONE, number, some } from "../lib/format.js";
import { html } from "../lib/view.js";

export function figuresOf(dataset) {
  return [
    ["Bags", count(dataset.n_bags)],
    ["Labelled", count(labelled(dataset))],
    ["Instances", count(dataset.n_instances)],
    ["Features", count(dataset.n_features)],
    dataset.n_groups && ["Groups", count(dataset.n_groups)],
  ];
}

export function bagColumns(dataset) {
  const text = (field) => (bag) =>
    bag[field] == null ? html`<span class="muted">${NONE}</span>` : String(bag[field]);
  return [
    { title: "Bag", cell: bagName },
    { title: "Label", cell: text("label") },
    dataset.n_groups > 0 && { title: "Group", minor: true, cell: text("group") },
    dataset.task_counts.length > 0 && { title: "Task", minor: true, cell: text("task") },
    dataset.has_external_scores && {
      title: "External scores",
      minor: true,
      cell: (bag) => some(bag.external_scores?.map(number) ?? [NONE], 4),
    },
    { title: "Instances", numeric: true, minor: true, cell: (bag) => count(bag.n_instances) },
  ].filter(Boolean);
}
