// The API key, whether the service is asking for one, and whether it may only predict.

import { createStore, kept } from "./store.js";

export const access = createStore({
  key: kept.get("key") ?? "",
  predictOnly: kept.get("access") === "predict",
  locked: false,
});

/** `level` is what /access says of the key. */
export function setKey(key, level = "full") {
  kept.set("key", key);
  kept.set("access", level);
  access.set({ key, predictOnly: level === "predict", locked: !key });
}

export function authorization(key = access.get().key) {
  return key ? { Authorization: `Bearer ${key}` } : {};
}
