import { setKey } from "../lib/access.js";
import { send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
import { go, link } from "../lib/router.js";
import { html, useState } from "../lib/view.js";
import { Input } from "../ui/fields.js";
import { Card, Page } from "../ui/layout.js";
import { Problem } from "../ui/states.js";

export function KeyPage() {
  const [typed, setTyped] = useState("");
  const action = useAction((options) => unlock(typed.trim(), options));
  function submit(event) {
    event.preventDefault();
    action.run();
  }
  return html`<div class="gate">
    <${Page} title="Enter your API key" lead="Whoever runs this service can give you one.">
      <${Card}>
        <form class="stack" onSubmit=${submit}>
          <${Input} label="API key" type="password" required autofocus value=${typed}
            onChange=${setTyped} hint="It is kept until you close this tab." />
          <${Problem} error=${action.error} />
          <button class="primary" aria-busy=${action.busy}>Continue</button>
        </form>
      <//>
    <//>
  </div>`;
}

async function unlock(key, options) {
  // A header carries bytes, and the service reads them as UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(key));
  try {
    await send({ path: "models", query: { limit: 1 } }, { ...options, key: bytes });
  } catch (error) {
    if (error.status === 401) throw new Error("The service does not know this key.");
    if (error.status !== 403) throw error;
    go(link("predict")); // all that this key may do
  }
  setKey(bytes);
}
