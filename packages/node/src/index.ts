// Runs SQL that nobody reviewed, and always comes back: with rows or with a refusal, with the work really stopped.

export { connect, type Connection } from "./connection.js";
export { ConfigError, Crashed, Refused, SqlcordonError } from "./errors.js";
export type * from "./types.js";
export type { Param, Value } from "./values.js";
