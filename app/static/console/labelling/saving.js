// Saving labels as fast as they are typed: each shows at once, and they are sent in order.

import { changeOf } from "../datasets/changes.js";
import { send } from "../lib/api.js";
import { bagName } from "../lib/format.js";
import { labelFields, labelIn } from "../lib/outcomes.js";
import { askBeforeLeaving } from "../lib/router.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../lib/view.js";

const keyOf = ({ bag, outcome }) => `${bag.index}/${outcome ?? ""}`;
const keyed = (changes) => changes.map((change) => [keyOf(change), change.label]);
const namesOf = (changes) => [...new Set(changes.map(({ bag }) => bagName(bag)))];
const notSaved = (changes) => `Not saved: the labels of ${namesOf(changes).join(", ")}.`;

/**
 * `save(changes)` takes { bag, outcome, label }, and `labelOf(bag, outcome)` gives a label after them.
 * `replace(dataset)` tells of a change made elsewhere, and raises `epoch`. Leaving cancels nothing.
 */
export function useSaving(id) {
  const [state, setState] = useState({ saved: new Map(), waiting: [], failed: [], epoch: 0 });
  const queue = useRef(Promise.resolve());
  const update = (change) => setState((old) => ({ ...old, ...change(old) }));
  const busy = state.waiting.length > 0;
  const isAtRisk = busy || state.failed.length > 0;
  useEffect(() => {
    if (!isAtRisk) return;
    const hold = (event) => event.preventDefault();
    addEventListener("beforeunload", hold);
    return () => removeEventListener("beforeunload", hold);
  }, [isAtRisk]);
  const question = state.failed.length > 0 && `${notSaved(state.failed)} Leave and lose them?`;
  useLayoutEffect(() => (question ? askBeforeLeaving(question) : undefined), [question]);
  const hasLeft = useRef(false);
  useLayoutEffect(() => () => (hasLeft.current = true), []);

  async function deliver(changes) {
    const bags = Array.from(
      Map.groupBy(changes, ({ bag }) => bag.index),
      ([index, own]) => ({
        index,
        ...labelFields(own.map(({ outcome, label }) => [outcome, label])),
      }),
    );
    const sent = new Map(keyed(changes));
    const others = (failed) => failed.filter((change) => !sent.has(keyOf(change)));
    try {
      const dataset = await send(changeOf({ id }, bags));
      update(({ saved, failed, waiting }) => ({
        dataset,
        saved: new Map([...saved, ...sent]),
        failed: others(failed),
        waiting: waiting.slice(1),
      }));
    } catch (error) {
      if (hasLeft.current) return alert(`${notSaved(changes)} ${error.message}`);
      update(({ failed, waiting }) => ({
        error,
        failed: [...others(failed), ...changes],
        waiting: waiting.slice(1),
      }));
    }
  }
  function save(changes) {
    update(({ waiting }) => ({ waiting: [...waiting, changes] }));
    queue.current = queue.current.then(() => deliver(changes));
  }
  const unsent = new Map(keyed(state.waiting.flat()));
  const labels = new Map([...state.saved, ...unsent]);
  function labelOf(bag, outcome) {
    const key = keyOf({ bag, outcome });
    return labels.has(key) ? labels.get(key) : labelIn(bag, outcome);
  }
  function retry() {
    // A newer label that is on its way must not be overwritten by the one that failed.
    const due = state.failed.filter((change) => !unsent.has(keyOf(change)));
    if (due.length) save(due);
  }
  return {
    ...state,
    busy,
    save,
    retry,
    labelOf,
    unsaved: namesOf(state.failed),
    giveUp: () => update(() => ({ failed: [] })),
    replace: (dataset) => update(({ epoch }) => ({ dataset, saved: new Map(), epoch: epoch + 1 })),
  };
}
