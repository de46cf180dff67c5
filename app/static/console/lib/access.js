// The API key, whether the service is asking for one, and what it may do.

import { createStore, kept, visits } from "./store.js";

/** `level` is "full", "label" or "predict", as /access says of the key. */
export const access = createStore({
  key: kept.get("key") ?? "",
  level: kept.get("access") ?? "full",
  locked: false,
});

export const mayManage = () => access.get().level === "full";
export const mayList = () => access.get().level !== "predict";

export function setKey(key, level = "full") {
  kept.set("key", key);
  kept.set("access", level);
  visits.clear();
  access.set({ key, level, locked: !key });
}

export function authorization(key = access.get().key) {
  return key ? { Authorization: `Bearer ${key}` } : {};
}
