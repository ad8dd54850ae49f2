import { App } from "./app.js";
import { html, render } from "./lib/preact.js";
import { followAddress } from "./lib/route.js";
import { applyTheme } from "./lib/theme.js";

followAddress();
applyTheme();
render(html`<${App} />`, document.body);
