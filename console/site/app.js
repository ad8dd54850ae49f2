// Chooses between the sign-in form and the page that the address names.

import { getHost } from "./lib/api.js";
import { useLoad } from "./lib/load.js";
import { html, useEffect } from "./lib/preact.js";
import { route } from "./lib/route.js";
import { session } from "./lib/session.js";
import { useShared } from "./lib/shared.js";
import { Live } from "./pages/live.js";
import { SignIn } from "./pages/sign-in.js";
import { Tenants } from "./pages/tenants.js";
import { Trail } from "./pages/trail.js";
import { Try } from "./pages/try.js";
import { Usage } from "./pages/usage.js";
import { CallDrawer } from "./parts/call-drawer.js";
import { Shell } from "./parts/shell.js";
import { Empty, Loaded } from "./parts/states.js";

const PAGES = [
  { name: "live", title: "Live", view: Live },
  { name: "trail", title: "Trail", view: Trail },
  { name: "usage", title: "Usage", view: Usage },
  { name: "tenants", title: "Tenants", view: Tenants },
  { name: "try", title: "Try it as", view: Try },
];

export function App() {
  const { token, wasRefused } = useShared(session);
  return token ? html`<${Console} key=${token} />` : html`<${SignIn} wasRefused=${wasRefused} />`;
}

function Console() {
  const { page: name, query } = useShared(route);
  const host = useLoad(getHost, []);
  const page = PAGES.find((page) => page.name === name);
  useEffect(() => {
    document.title = `${page?.title ?? "No such page"} · sqlcordon`;
  }, [page]);

  const show = () => html`<${page?.view ?? NoSuchPage} query=${query} host=${host.data} />`;
  return html`
    <${Shell} pages=${PAGES} current=${name} version=${host.data?.version}>
      <${Loaded} load=${host} show=${show} />
      ${query.call && html`<${CallDrawer} key=${query.call} id=${query.call} />`}
    <//>`;
}

function NoSuchPage() {
  return html`<${Empty} title="There is no such page">Check the link, or go to <a href="#/live">Live</a>.<//>`;
}
