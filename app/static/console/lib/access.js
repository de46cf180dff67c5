// The API key, and whether the service is asking for one.

import { createStore, kept } from "./store.js";

export const access = createStore({ key: kept.get("key") ?? "", locked: false });

export function setKey(key) {
  kept.set("key", key);
  access.set({ key, locked: !key });
}

export function authorization(key = access.get().key) {
  return key ? { Authorization: `Bearer ${key}` } : {};
}
