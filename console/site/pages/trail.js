// The audit trail, newest first.

import { readTrail } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { queryString } from "../lib/route.js";
import { CallTable } from "../parts/calls.js";
import { PageHead } from "../parts/shell.js";
import { Empty, Loaded } from "../parts/states.js";
import { Pager } from "../parts/table.js";
import { ExportDialog } from "./trail-export.js";
import { filtersOf, TrailFilters } from "./trail-filters.js";

/** @import { AuditRow, PageProps } from "../lib/types.js" */

const PAGE_SIZE = 50;

/** @param {PageProps} props */
export function Trail({ query, host }) {
  const filters = filtersOf(query);
  const view = queryString(filters);
  const { before } = query;
  const page = useLoad((signal) => readTrail({ ...filters, before, limit: PAGE_SIZE }, signal), [view, before]);
  const [isExporting, setExporting] = useState(false);

  /** @param {{audit: AuditRow[], next: string | null}} answer */
  const show = ({ audit, next }) => {
    if (!audit.length) return nothing(Boolean(view || before));
    return html`
      <${CallTable} rows=${audit} />
      <${Pager} key=${view} name="before" cursor=${before} next=${next} labels=${["Newest", "Newer", "Older"]}>
        ${plural(audit.length, "call")}${next ? ", and there are older ones" : ""}
      <//>`;
  };
  return html`
    <${PageHead} title="Trail" about="Every call and every admin's change, the newest first.">
      <button onClick=${page.reload}>Refresh</button>
      <button disabled=${!page.data?.audit.length} onClick=${() => setExporting(true)}>Export CSV…</button>
    <//>
    <${TrailFilters} filters=${filters} host=${host} error=${page.error} onSame=${page.reload} />
    <div class="card"><${Loaded} load=${page} show=${show} /></div>
    ${isExporting && html`<${ExportDialog} filters=${filters} onClose=${() => setExporting(false)} />`}`;
}

/** @param {boolean} isFiltered */
function nothing(isFiltered) {
  return isFiltered
    ? html`<${Empty} title="No call matches">Names must match exactly. Widen the period, or <a href="#/trail">see all calls</a>.<//>`
    : html`<${Empty} title="The trail is empty">Point an agent at this host, or <a href="#/try">run a query yourself</a>.<//>`;
}
