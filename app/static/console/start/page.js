import { JobForm } from "../jobs/form.js";
import { useAction } from "../lib/hooks.js";
import { choose } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Page } from "../ui/layout.js";
import { Problem, Progress } from "../ui/states.js";
import { loadDemo } from "./demo.js";

export function StartPage({ query }) {
  const [loads, setLoads] = useState(0);
  const demo = useAction(async (options) => {
    choose(await loadDemo(options));
    setLoads((count) => count + 1);
  });
  return html`<${Page} narrow title="Adapt a model to a new site"
    lead="Unlabelled bags go in, and an adapted model comes out. A few labels then prove whether it is better.">
    <section class="demo" aria-label="Demo">
      <div class="row spread">
        <p role="status">
          <strong>${loads ? "The demo is ready" : "Nothing at hand?"}</strong>
          <span class="hint">
            ${
              loads
                ? "A model of the first site and 400 unlabelled bags of the new one are chosen below. Press Adapt."
                : "Try real handwritten digits, with a simulated second scanner as the new site."
            }
          </span>
        </p>
        <button aria-busy=${demo.busy}
          onClick=${() => demo.busy || demo.run()}>Load the demo</button>
      </div>
      ${demo.progress && html`<${Progress} ...${demo.progress} />`}
      <${Problem} error=${demo.error} />
    </section>
    <${JobForm} key=${loads} kind="adapt" query=${query} />
  <//>`;
}
