import { setKey } from "../lib/access.js";
import { send } from "../lib/api.js";
import { useAction } from "../lib/hooks.js";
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
    const caller = await send({ path: "access" }, { ...options, key: bytes });
    setKey(bytes, caller.access);
  } catch (error) {
    throw error.status === 401 ? new Error("The service does not know this key.") : error;
  }
}
