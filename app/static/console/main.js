// The console's frame: the top bar, and the page that the address names.

import { ComparePage } from "./compare/page.js";
import { DatasetPage } from "./datasets/detail.js";
import { DatasetsPage } from "./datasets/list.js";
import { JobPage } from "./jobs/detail.js";
import { NewJobPage } from "./jobs/form.js";
import { JobsPage } from "./jobs/list.js";
import { LabellingPage } from "./labelling/page.js";
import { access, setKey } from "./lib/access.js";
import { keepFocus } from "./lib/focus.js";
import { link, route } from "./lib/router.js";
import { html, render, useLayoutEffect, useRef } from "./lib/view.js";
import { ModelPage } from "./models/detail.js";
import { ModelsPage } from "./models/list.js";
import { PredictPage } from "./predict/page.js";
import { KeyPage } from "./start/key.js";
import { StartPage } from "./start/page.js";
import { Card, Page } from "./ui/layout.js";
import { Empty, Guarded } from "./ui/states.js";

/** A full key sees all, and another only the sections of its `level`. */
const SECTIONS = [
  { place: "", title: "Start", index: StartPage },
  { place: "datasets", title: "Data sets", index: DatasetsPage, item: DatasetPage, level: "label" },
  { place: "jobs", title: "Jobs", index: JobsPage, item: JobPage },
  { place: "models", title: "Models", index: ModelsPage, item: ModelPage, level: "label" },
  { place: "compare", title: "Compare", index: ComparePage },
  { place: "predict", title: "Predict", index: PredictPage, level: "predict" },
];

function pageAt({ place, section, id, view }) {
  if (place === "jobs/new") return NewJobPage;
  if (view) return section === "datasets" && view === "label" ? LabellingPage : MissingPage;
  return SECTIONS.find((own) => own.place === section)?.[id ? "item" : "index"] ?? MissingPage;
}

function Console() {
  const asked = route.use();
  const { key, locked, level } = access.use();
  const sections = SECTIONS.filter((own) => level === "full" || own.level === level);
  const isOpen = level === "full" || sections.some(({ place }) => place === asked.section);
  const home = sections[0].place;
  const here = isOpen ? asked : { place: home, section: home, query: asked.query };
  const main = useRef();
  const visited = useRef(here.place);
  useLayoutEffect(() => {
    if (visited.current === here.place) return;
    visited.current = here.place;
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [here.place]);
  const tab = ({ place, title }) =>
    html`<a href=${link(place)}
      aria-current=${place === here.section ? "page" : undefined}>${title}</a>`;
  return html`
    <button class="skip" onClick=${() => main.current.focus()}>Skip to the content</button>
    <header class="top">
      <a class="brand" href="#/"><img src="static/console/icon.svg" alt="" />Bagshift</a>
      <nav aria-label="Sections">${!locked && sections.map(tab)}</nav>
      <div class="row">
        <a class="button quiet" href="docs">API reference</a>
        ${key && html`<button class="quiet" onClick=${() => setKey("")}>Forget key</button>`}
      </div>
    </header>
    <main ref=${main} tabindex="-1">
      ${
        locked
          ? html`<${KeyPage} />`
          : html`<${Guarded} key=${here.place} title="This page cannot be shown">
        <${pageAt(here)} id=${here.id} query=${here.query} />
      <//>`
      }
    </main>`;
}

function MissingPage() {
  const home = html`<a class="button" href="#/">Go to the start</a>`;
  return html`<${Page} title="Not found">
    <${Card}><${Empty} title="There is no such page" action=${home}>Check the address.<//><//>
  <//>`;
}

// A file dropped beside its target would otherwise replace the console in this tab.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.target.matches?.("input") || event.preventDefault());
}

keepFocus();
render(html`<${Console} />`, document.getElementById("console"));
