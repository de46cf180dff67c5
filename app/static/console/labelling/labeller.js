// A list of bags beside the current one, which a click or a key labels.

import { InstanceMap } from "../charts/instance-map.js";
import { bagName, NONE, plural } from "../lib/format.js";
import { useReply } from "../lib/hooks.js";
import { asLabel, classesOf, labelsOf } from "../lib/labels.js";
import { html, useEffect, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { explanation } from "../predict/request.js";
import { Input } from "../ui/fields.js";
import { Loaded } from "../ui/states.js";

const KEYS = [..."123456789abcdefghijklmnopqrstuvwxyz"];

export function Labeller({ dataset, model, bags, onLabel }) {
  const firstOpen = () =>
    Math.max(
      bags.findIndex((bag) => bag.label == null),
      0,
    );
  const [place, setPlace] = useState(firstOpen);
  const bag = bags[place];
  const classes = classesOf(model, dataset).map(String);
  const keys = keysFor(classes);
  const move = (step) => setPlace(Math.min(Math.max(place + step, 0), bags.length - 1));
  function label(text) {
    // A data set's labels are all of one type, which need not be that of the model's classes.
    onLabel(bag, asLabel(text, [...labelsOf(dataset), ...model.classes]));
    move(1);
  }
  const clear = () => bag.label != null && onLabel(bag, null);
  useKeys(
    new Map([
      ...keys.map((key, own) => [key, () => label(classes[own])]),
      ["ArrowLeft", () => move(-1)],
      ["ArrowRight", () => move(1)],
      ["Backspace", clear],
      ["Delete", clear],
    ]),
  );
  const choice = (name, own) => html`<button key=${name} type="button" aria-label="Label as ${name}"
    aria-pressed=${bag.label != null && String(bag.label) === name} aria-keyshortcuts=${keys[own]}
    onClick=${() => label(name)}>
    ${keys[own] && keys[own] !== name && html`<kbd>${keys[own]}</kbd>`}${name}
  </button>`;
  return html`<div class="labeller">
    <${Queue} bags=${bags} place=${place} onPick=${setPlace} />
    <div class="stack">
      <div>
        <h3 aria-live="polite">${bagName(bag)}</h3>
        <p class="hint">
          ${plural(bag.n_instances, "instance")}${bag.group != null && ` · group ${bag.group}`}
        </p>
      </div>
      <div class="row choices" role="group" aria-label="Labels">
        ${classes.map(choice)}
        <button type="button" class="quiet" aria-disabled=${bag.label == null} onClick=${clear}>
          Clear
        </button>
      </div>
      <p class="hint keys">A class's key labels the bag. ← and → move, and Backspace clears.</p>
      <${OtherLabel} onLabel=${label} />
    </div>
    <${BagMap} dataset=${dataset} model=${model} bag=${bag} />
  </div>`;
}

/** A class of one character, such as a digit, is its own key. The others take the next free one. */
function keysFor(classes) {
  const free = KEYS.filter((key) => !classes.includes(key));
  return classes.map((name) => (name.length === 1 ? name : free.shift()));
}

function useKeys(actions) {
  useLayoutEffect(() => {
    function press(event) {
      const isElsewhere = event.target.closest("input:not([type=file]), select, dialog, canvas");
      if (isElsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
      // A key that is held down must not label a whole row of bags.
      if (!actions.has(event.key) || (event.repeat && !event.key.startsWith("Arrow"))) return;
      event.preventDefault();
      actions.get(event.key)();
    }
    document.addEventListener("keydown", press);
    return () => document.removeEventListener("keydown", press);
  });
}

function Queue({ bags, place, onPick }) {
  const list = useRef();
  useEffect(() => {
    const { offsetTop, offsetHeight } = list.current.children[place];
    list.current.scrollTop = offsetTop - (list.current.clientHeight - offsetHeight) / 2;
  }, [place]);
  const item = (bag, own) => html`<li key=${bag.index}>
    <button type="button" aria-current=${own === place} tabindex=${own === place ? 0 : -1}
      onClick=${() => onPick(own)}>
      <span>${bagName(bag)}</span><strong>${String(bag.label ?? NONE)}</strong>
    </button>
  </li>`;
  return html`<ol class="queue" aria-label="Bags to label" ref=${list}>${bags.map(item)}</ol>`;
}

function OtherLabel({ onLabel }) {
  const [text, setText] = useState("");
  function submit(event) {
    event.preventDefault();
    if (text.trim()) onLabel(text.trim());
    setText("");
    document.activeElement.blur(); // so that the next key labels, and is not typed here
  }
  return html`<form class="row bottom" onSubmit=${submit}>
    <${Input} label="Another label" value=${text} onChange=${setText} />
    <button>Set</button>
  </form>`;
}

function BagMap({ dataset, model, bag }) {
  const reply = useReply(explanation({ dataset: dataset.id }, model.ref, bag.index));
  return html`<div class="stack beside">
    <${Loaded} from=${reply}>
      ${({ predictions: [{ instances, label }] }) => html`<${InstanceMap} key=${bag.index}
        instances=${instances} label=${String(label)} />`}
    <//>
  </div>`;
}
