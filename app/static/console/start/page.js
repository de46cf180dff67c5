import { JobForm } from "../jobs/form.js";
import { useAction } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html } from "../lib/view.js";
import { Page } from "../ui/layout.js";
import { Problem, Progress } from "../ui/states.js";
import { loadDemo } from "./demo.js";

const LEAD =
  "Unlabelled bags go in, and an adapted model comes out. " +
  "A few labels then prove whether it is better.";
const READY =
  "The new site's bags have no labels. The class shares say only that all digits are " +
  "equally common. Press Adapt, in step 3.";

export function StartPage({ query }) {
  const demo = useAction(async (options) => {
    const choices = await loadDemo(options);
    choose(choices);
    return choices;
  });
  const isReady = demo.data && ["source", "dataset"].every((own) => query[own] === demo.data[own]);
  return html`<${Page} narrow title="Adapt a model to a new site"
    lead=${LEAD}>
    <section class="demo" aria-label="Demo">
      <div class="row spread">
        <p role="status">
          <strong>${isReady ? "The demo is ready" : "Nothing at hand?"}</strong>
          <span class="hint">
            ${
              isReady
                ? READY
                : "Try real handwritten digits, with a simulated second scanner as the new site."
            }
          </span>
        </p>
        ${
          !isReady &&
          html`<button class=${query.source || query.dataset ? "" : "primary"}
          aria-busy=${demo.busy} onClick=${() => demo.busy || demo.run()}>Load the demo</button>`
        }
      </div>
      ${demo.progress && html`<${Progress} ...${demo.progress} />`}
      <${Problem} error=${demo.error} />
    </section>
    <${JobForm} key=${Boolean(demo.data)} kind="adapt" query=${query} />
  <//>`;
}
