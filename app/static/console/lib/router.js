// Routes live in the URL's fragment, so the console works under any path prefix.

import { queryString } from "./api.js";
import { createStore } from "./store.js";

export const route = createStore(parse());
addEventListener("hashchange", () => route.set(parse()));

function parse() {
  const [, place, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const [section, id] = place.split("/");
  return { place, section, id, query: Object.fromEntries(new URLSearchParams(search)) };
}

export function link(place, query) {
  return `#/${place}${queryString(query)}`;
}

export function modelLink(ref) {
  const [name, version] = ref.split(":");
  return link(`models/${name}`, { version });
}

export function go(href) {
  location.hash = href;
}

/** Keep a page's choices in its address, with no new entry in the history. */
export function choose(changes) {
  const { place, query } = route.get();
  history.replaceState(null, "", link(place, { ...query, ...changes }));
  route.set(parse());
}
