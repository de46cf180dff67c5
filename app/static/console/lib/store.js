// A value that components can watch.

import { useLayoutEffect, useState } from "./view.js";

export function createStore(value) {
  const watchers = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      watchers.forEach((watcher) => watcher(next));
    },
    use() {
      const [, watcher] = useState(value);
      useLayoutEffect(() => {
        watchers.add(watcher);
        return () => watchers.delete(watcher);
      }, []);
      return value;
    },
  };
}

/** What pages keep for the way Back: see `useKept`. */
export const visits = new Map();

/** Text kept for this tab. Services under other prefixes of the same host keep their own. */
export const kept = {
  get(name) {
    try {
      return sessionStorage.getItem(location.pathname + name);
    } catch {
      return null;
    }
  },
  set(name, text) {
    try {
      sessionStorage.setItem(location.pathname + name, text);
    } catch {
      // The browser forbids storage; the console works without it.
    }
  },
};
