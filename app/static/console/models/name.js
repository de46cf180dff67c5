// Naming a new model. A name in use changes what that name serves, so none is ever proposed.

import { html } from "../lib/view.js";
import { Input, NAME_RULE } from "../ui/fields.js";
import { Warnings } from "../ui/states.js";

const LONGEST_STEM = 120; // of the 128 that a name may have, to leave room for a number

/** What a name can keep of a file's name: "Zürich 2.tar.gz" gives "Zurich-2". */
function stemOf(fileName) {
  return fileName
    .replace(/(\.tar)?\.[a-z]\w{1,7}$/i, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^A-Za-z0-9._]+/g, "-")
    .replace(/^-|-$/g, "");
}

function unused(stem, models) {
  const taken = new Set(models.map((model) => model.name));
  const first = stem.slice(0, LONGEST_STEM);
  let name = first;
  for (let number = 2; taken.has(name); number += 1) name = `${first}-${number}`;
  return name;
}

export function nameFromFile(fileName, models) {
  const stem = stemOf(fileName);
  return unused(/^[A-Za-z]/.test(stem) ? stem : `model${stem && `-${stem}`}`, models);
}

/** Whether adapting `source` to `dataset` is one more round of the same adaptation. */
export const isRound = (source, dataset) => Boolean(source.source) && source.dataset === dataset.id;

/** Further rounds are versions of the first one's name. */
export function nameOfAdaptation(source, dataset, models) {
  if (isRound(source, dataset)) return source.name;
  const has = source.name.toLowerCase().split("-");
  const words = stemOf(dataset.name ?? "")
    .toLowerCase()
    .split("-");
  const site = words.filter((word) => /\d/.test(word) || !has.includes(word)).join("-");
  return unused(`${source.name}-${site || "adapted"}`, models);
}

export function NameInput(input) {
  return html`<${Input} label="Name" ...${NAME_RULE} ...${input} />`;
}

export function NameInUse({ name, models }) {
  const text =
    `“${name}” is in use, and gets a new version. Requests for the bare name will get that ` +
    "version at once; aliases stay where they are.";
  return html`<${Warnings} texts=${models.some((model) => model.name === name) && [text]} />`;
}
