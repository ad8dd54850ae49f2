// Exports the filtered trail, by paging through it.

import { readTrail } from "../lib/api.js";
import { csvLine, downloadCsv } from "../lib/csv.js";
import { count, plural } from "../lib/format.js";
import { useAction } from "../lib/load.js";
import { html, useState } from "../lib/preact.js";
import { Dialog } from "../parts/dialog.js";
import { Problem } from "../parts/states.js";

/** @import { Query } from "../lib/route.js" */

// The file is put together in the tab's memory.
const MAX_ROWS = 50_000;
const MAX_CHARACTERS = 100_000_000;
const PAGE_SIZE = 1000;

/** @type {(keyof import("../lib/types.js").AuditRow)[]} */
const COLUMNS = [
  "audit_id", "time", "org", "user", "role", "token_name", "surface", "tool", "datasource", "outcome", "limit", "reason", "row_count",
  "elapsed_ms", "run_ms", "fuel", "sql", "executed_sql", "params", "verdicts", "applied", "limits", "tags", "engine_error",
];

/** @param {{filters: Query, onClose: () => void}} props */
export function ExportDialog({ filters, onClose }) {
  const { start, isBusy, error } = useAction();
  const [status, setStatus] = useState("");
  /** @param {AbortSignal} signal */
  const save = async (signal) => {
    const { lines, isWhole } = await collect(filters, signal, (rows) => setStatus(`Read ${plural(rows, "row")}…`));
    downloadCsv("sqlcordon-trail.csv", [csvLine(COLUMNS), ...lines]);
    setStatus(`Exported ${plural(lines.length, "row")}.${isWhole ? "" : " Older ones were left out: set Until to get them."}`);
  };
  return html`
    <${Dialog} title="Export as CSV" onClose=${onClose}>
      <div class="stack">
        <p>The file has the newest calls that match the filters, up to ${count(MAX_ROWS)} rows or about ${MAX_CHARACTERS / 1e6} MB.</p>
        <p class="muted">For more, use <code>sqlcordon audit --format csv</code>. Text that starts like a formula gets an apostrophe in front.</p>
        <p role="status" hidden=${!status || Boolean(error)}><strong>${status}</strong></p>
        <${Problem} error=${error} />
        <div class="actions end">
          <button onClick=${onClose}>${isBusy || !status ? "Cancel" : "Done"}</button>
          <button class="primary" aria-disabled=${isBusy} onClick=${() => start(save)}>Export</button>
        </div>
      </div>
    <//>`;
}

/**
 * @param {Query} filters
 * @param {AbortSignal} signal
 * @param {(rows: number) => void} onProgress
 */
async function collect(filters, signal, onProgress) {
  const lines = [];
  let characters = 0;
  let before;
  do {
    onProgress(lines.length);
    const { audit, next } = await readTrail({ ...filters, before, limit: PAGE_SIZE }, signal);
    for (const row of audit) {
      if (characters >= MAX_CHARACTERS) return { lines, isWhole: false };
      const line = csvLine(COLUMNS.map((column) => row[column]));
      characters += line.length;
      lines.push(line);
    }
    before = next ?? undefined;
  } while (before && lines.length < MAX_ROWS);
  return { lines, isWhole: !before };
}
