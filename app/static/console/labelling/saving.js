// Saving labels as fast as they are typed: each shows at once, and they are sent in order.

import { changeOf } from "../datasets/bags.js";
import { send } from "../lib/api.js";
import { bagName } from "../lib/format.js";
import { useEffect, useRef, useState } from "../lib/view.js";

/**
 * `save(changes)` takes [bag, label] pairs, and `labelOf(bag)` gives a bag's label after them.
 * `replace(dataset)` tells of a change made elsewhere, and raises `epoch`. Leaving cancels nothing.
 */
export function useSaving(id) {
  const [state, setState] = useState({ saved: new Map(), waiting: [], failed: [], epoch: 0 });
  const queue = useRef(Promise.resolve());
  const update = (change) => setState((old) => ({ ...old, ...change(old) }));
  const busy = state.waiting.length > 0;
  useEffect(() => {
    if (!busy) return;
    const hold = (event) => event.preventDefault();
    addEventListener("beforeunload", hold);
    return () => removeEventListener("beforeunload", hold);
  }, [busy]);

  async function deliver(changes) {
    const bags = changes.map(([{ index }, label]) => ({ index, label }));
    const others = (failed) =>
      failed.filter(([bag]) => !bags.some((own) => own.index === bag.index));
    try {
      const dataset = await send(changeOf({ id }, bags));
      update(({ saved, failed, waiting }) => ({
        dataset,
        saved: new Map([...saved, ...bags.map(({ index, label }) => [index, label])]),
        failed: others(failed),
        waiting: waiting.slice(1),
      }));
    } catch (error) {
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
  const unsent = state.waiting.flat().map(([bag, label]) => [bag.index, label]);
  const labels = new Map([...state.saved, ...unsent]);
  return {
    ...state,
    busy,
    save,
    unsaved: state.failed.map(([bag]) => bagName(bag)),
    retry: () => save(state.failed),
    labelOf: (bag) => (labels.has(bag.index) ? labels.get(bag.index) : bag.label),
    replace: (dataset) => update(({ epoch }) => ({ dataset, saved: new Map(), epoch: epoch + 1 })),
  };
}
