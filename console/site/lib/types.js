// What the admin API sends, as far as the console reads it. /api/openapi.json has the rest.

/** @typedef {Error & {status?: number, field?: string}} Failure */
/** @typedef {{version: string, has_store: boolean, datasources: string[], plans: string[], roles: string[]}} Host */
/** @typedef {{query: import("./route.js").Query, host: Host}} PageProps */

/**
 * @typedef {object} LiveCall
 * @property {string} audit_id
 * @property {string} org
 * @property {string | null} user
 * @property {string | null} role
 * @property {string | null} tool
 * @property {string} datasource
 * @property {string | null} sql
 * @property {"queued" | "running" | "abandoned"} state
 * @property {number} elapsed_ms
 * @property {number | null} timeout_ms
 * @property {number | null} fuel
 * @property {number | null} max_fuel
 * @property {number | null} memory_bytes
 * @property {number | null} max_memory
 */

/**
 * @typedef {object} AuditRow
 * @property {string} audit_id
 * @property {string} time
 * @property {string} org
 * @property {string | null} user
 * @property {string | null} role
 * @property {string | null} token_name
 * @property {Record<string, string> | null} tags
 * @property {string} surface
 * @property {string} tool
 * @property {string | null} datasource
 * @property {string | null} sql
 * @property {string | null} executed_sql
 * @property {unknown[] | null} params
 * @property {string} outcome
 * @property {string | null} limit
 * @property {string | null} reason
 * @property {Verdict[] | null} verdicts
 * @property {Applied[] | null} applied
 * @property {Record<string, unknown> | null} limits
 * @property {number | null} row_count
 * @property {number | null} elapsed_ms
 * @property {number | null} run_ms
 * @property {number | null} fuel
 * @property {string | null} engine_error
 */

/** @typedef {{gate?: string, class?: string, rule?: string, severity?: string, detail: string, remediation?: string}} Verdict */
/** @typedef {{kind: string, limit?: number, name?: string, gate?: string, rule?: string}} Applied */

/** @typedef {"hour" | "day" | "month"} Period */
/** @typedef {{calls: number, run_ms: number, fuel: number}} Amounts */
/** @typedef {{per: Period, calls: number | null, run_ms: number | null, fuel: number | null}} Quota */
/** @typedef {{id: string, name: string | null, user: string | null, role: string | null, expires: string | null}} Token */

/**
 * @typedef {object} Settings
 * @property {boolean} [suspended]
 * @property {string} [plan]
 * @property {string[]} [datasources]
 * @property {Record<string, unknown>} [attributes]
 * @property {string} [rate]
 * @property {string} [tier]
 * @property {string[]} [tools]
 * @property {object} [limits]
 * @property {object} [scopes]
 * @property {{per: string, calls?: unknown, run_time?: unknown, fuel?: unknown}} [quota]
 */

/** @typedef {Settings & {name: string, source: "file" | "store"}} ListedOrg */

/**
 * @typedef {object} Org
 * @property {string} name
 * @property {"file" | "store"} source
 * @property {Settings} settings
 * @property {Token[]} tokens
 * @property {Record<Period, Amounts> | undefined} used
 * @property {Quota | null} quota
 */

/** @typedef {Amounts & {time: string, outcome: string, charged: number, elapsed_ms: number, longest_ms: number}} SeriesRow */
/** @typedef {{step_seconds: number, series: SeriesRow[]}} Series */
/** @typedef {Amounts & {org: string, sql: string | null, refused: number, longest_ms: number, audit_id: string}} Cost */

/** @typedef {{org: string, user?: string, role?: string, attributes?: unknown, datasource?: string}} Caller */
/** @typedef {{name: string, engine: string, description?: string}} Datasource */
/** @typedef {{name: string, type?: string, sensitive?: boolean, comment?: string, description?: string}} Column */
/** @typedef {{schema?: string, name: string, kind: string, comment?: string, description?: string, columns?: Column[]}} Table */
/** @typedef {{engine: string, tables: Table[], more_tables?: string[], omitted?: string}} Schema */
/** @typedef {{columns: string[], types: (string | null)[], rows: unknown[][], row_count: number, omitted?: string}} Rows */
/** @typedef {{kind: string, limit?: string, reason: string, remediation?: string}} Refusal */

/**
 * @template T
 * @typedef {object} Envelope
 * @property {string} audit_id
 * @property {T} [data]
 * @property {Refusal} [refusal]
 * @property {Applied[]} applied
 * @property {Verdict[]} warnings
 * @property {{elapsed_ms: number, fuel?: number, memory_bytes?: number}} usage
 */

export {};
