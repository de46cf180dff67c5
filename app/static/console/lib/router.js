// Routes live in the URL's fragment, so the console works under any path prefix.

import { queryString } from "./api.js";
import { createStore } from "./store.js";

export const route = createStore(parse());
const questions = new Set();
addEventListener("hashchange", ({ oldURL }) => {
  const [here, next] = [route.get(), parse()];
  const mayLeave = next.place === here.place || [...questions].every((text) => confirm(text));
  if (mayLeave) route.set(next);
  else history.pushState({ visit: here.visit }, "", oldURL);
});

/** Ask this before a link or Back leaves the page, until the returned function is called. */
export function askBeforeLeaving(question) {
  questions.add(question);
  return () => questions.delete(question);
}

function parse() {
  const [, place, search] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const [section, id, view] = place.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  if (!history.state) history.replaceState({ visit: Math.random() }, "");
  return { place, section, id, view, query, visit: history.state.visit };
}

export function link(place, query) {
  return `#/${place}${queryString(query)}`;
}

export function modelLink(ref, query) {
  const [name, version] = ref.split(":");
  return link(`models/${name}`, { version, ...query });
}

export const labellingLink = (dataset, model) => link(`datasets/${dataset}/label`, { model });

export function go(href) {
  location.hash = href;
}

/** Keep a page's choices in its address, with no new entry in the history. */
export function choose(changes) {
  const here = route.get();
  const given = Object.entries({ ...here.query, ...changes }).filter(([, value]) => value != null);
  // The address drops an emptied field, but the page must not refill it under the user's hands.
  const query = Object.fromEntries(given.map(([name, value]) => [name, String(value)]));
  route.set({ ...here, query });
  history.replaceState(history.state, "", link(here.place, query));
}

/** A choice that is a JSON object. An address can hold anything, so any other counts as empty. */
export function objectIn(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : {};
  } catch {
    return {};
  }
}
