import { Child } from "./child.js";
import { type Refusal, Refused, SqlcordonError } from "./errors.js";
import type { CallOptions, Checked, ConnectOptions, Result, Schema, SchemaOptions } from "./types.js";
import { decodeValue, encode, encodeParam, type Param, type Value } from "./values.js";

interface Envelope<Data> extends Omit<Checked, "auditId"> {
  audit_id: string;
  data: Data;
  refusal: Refusal | null;
  retryable: boolean;
}

type Rows = Pick<Result, "columns" | "types" | "truncated"> & { rows: unknown[][] };

/** Starts a host for a path, a URL or a config file, or rejects with a `ConfigError`. */
export async function connect(database: string | ConnectOptions, options: ConnectOptions = {}): Promise<Connection> {
  const given = typeof database === "string" ? { ...options, database } : { ...database, ...options };
  return Connection.open(encode({ ...given, limits: given.limits ?? {} }));
}

/** It ends the child of a connection that was dropped without `close`. */
const dropped = new FinalizationRegistry<Child>((child) => void child.close());

/** Calls may overlap. */
export class Connection {
  readonly #settings: string;
  readonly #folder = process.cwd();
  #child: Child;
  #isClosed = false;

  private constructor(settings: string) {
    this.#settings = settings;
    this.#child = this.#start();
  }

  /** @internal */
  static async open(settings: string): Promise<Connection> {
    const connection = new Connection(settings);
    await connection.#child.opened;
    return connection;
  }

  /** Runs one reading statement, or rejects with `Refused`. */
  async query(sql: string, params: readonly Param[] = [], options: CallOptions = {}): Promise<Result> {
    const [notes, data] = await this.#call<Rows>({ method: "query", sql, params: Array.from(params, encodeParam) }, options);
    const rows = data.rows.map((row) => row.map(decodeValue));
    return { ...notes, ...data, rows, toObjects: () => toObjects(data.columns, rows) };
  }

  /** Takes a statement through the gates without running it, or rejects with `Refused`. */
  async check(sql: string, params: readonly Param[] = [], options: CallOptions = {}): Promise<Checked> {
    return (await this.#call({ method: "check", sql, params: Array.from(params, encodeParam) }, options))[0];
  }

  /** Describes the tables that the caller may see. */
  async schema(options: SchemaOptions = {}): Promise<Schema> {
    return (await this.#call<Schema>({ method: "schema" }, options))[1];
  }

  /** Stops all calls, and waits until the audit trail has them. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#child.close();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  #start(): Child {
    const child = new Child(this.#settings, this.#folder);
    // Each call hears of a failure to start by itself.
    child.opened.catch(() => undefined);
    dropped.register(this, child);
    return child;
  }

  async #call<Data>(body: object, { timeoutMs, maxRows, signal, ...options }: CallOptions): Promise<[Checked, Data]> {
    if (this.#isClosed) throw new SqlcordonError("the connection is closed");
    const limits = { ...options.limits };
    if (timeoutMs !== undefined) limits.timeout = timeoutMs / 1000;
    if (maxRows !== undefined) limits.max_rows = maxRows;
    if (!this.#child.isUsable) this.#child = this.#start();
    const text = await this.#child.send(encode({ ...options, ...body, limits }), signal);
    const { audit_id, data, refusal, retryable, ...notes } = JSON.parse(text) as Envelope<Data>;
    if (refusal) throw new Refused(refusal, retryable, audit_id || undefined);
    return [{ auditId: audit_id, ...notes }, data];
  }
}

function toObjects(columns: string[], rows: Value[][]): Record<string, Value>[] {
  if (new Set(columns).size < columns.length) {
    throw new TypeError("two columns have the same name; give them aliases, or use rows");
  }
  return rows.map((row) => Object.fromEntries(columns.map((name, place) => [name, row[place] ?? null])));
}
