// The options of the file readers. The service's own schema lists them and their help.

import { words } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { html } from "../lib/view.js";
import { Input, Select } from "../ui/fields.js";
import { Loaded } from "../ui/states.js";

const FOR_A_FILE = "For a file. ";

export function optionsNamedIn(error) {
  const named = (error?.problems ?? []).join().matchAll(/`([a-z_]+)|([a-z_]+)[=:]/g);
  return Array.from(named, (match) => match[1] ?? match[2]);
}

/** The option that a model's bags cannot do without, if it has one. */
export const optionsFor = (model) => (model?.needs_external_scores ? ["score_columns"] : []);

export function ReadOptions({ values, onChange, only }) {
  const schema = useReply(only?.length !== 0 && { path: "openapi.json" });
  const isWanted = ({ name, description }) =>
    description?.startsWith(FOR_A_FILE) && (!only || only.includes(name));
  const field = (parameter) => html`<${Option} key=${parameter.name} ...${parameter}
    value=${values[parameter.name]}
    onChange=${(value) => onChange({ ...values, [parameter.name]: value })} />`;
  return html`<${Loaded} from=${schema}>
    ${({ paths }) => html`<div class="fields">
      ${paths["/datasets"].post.parameters.filter(isWanted).map(field)}
    </div>`}
  <//>`;
}

function Option({ name, description, schema, value, onChange }) {
  const about = { label: words(name), hint: description.slice(FOR_A_FILE.length), value, onChange };
  const choices = schema.type === "boolean" ? ["true", "false"] : schema.enum;
  if (choices) {
    const options = [["", "default"], ...choices.map((choice) => [choice, choice])];
    return html`<${Select} ...${about} options=${options} />`;
  }
  const type = schema.type === "integer" ? "number" : "text";
  const placeholder = schema.type === "array" ? "first,second" : "";
  return html`<${Input} ...${about} type=${type} placeholder=${placeholder} />`;
}
