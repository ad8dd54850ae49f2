import type { Value } from "./values.js";

type Scalar = string | number | bigint | boolean;

/** By their names in the config file, such as `{ max_memory: "64MiB" }`. */
export type Limits = Record<string, string | number>;

export interface ConnectOptions {
  /** The path of a config file. */
  config?: string;
  /** They replace the defaults. */
  limits?: Limits;
}

/** Who is calling, and under which limits. A call can only lower those of its connection. */
export interface CallOptions {
  datasource?: string;
  org?: string;
  user?: string;
  role?: string;
  attributes?: Record<string, Scalar | Scalar[]>;
  tags?: Record<string, string>;
  timeoutMs?: number;
  maxRows?: number;
  limits?: Limits;
  /** Aborting it stops the work, and rejects with its reason. */
  signal?: AbortSignal;
}

export interface SchemaOptions extends CallOptions {
  /** Only these tables and views. */
  tables?: string[];
  /** Only those with this text in their name or description, or a column's. */
  search?: string;
  /** Also a few rows of each, and the values of columns that have only a few. */
  samples?: boolean;
}

/** What happened on a call's way, as in the Envelope. */
export interface Checked {
  auditId: string;
  applied: ({ kind: string } & Record<string, unknown>)[];
  warnings: ({ gate: string; rule: string; detail: string; remediation: string } & Record<string, unknown>)[];
  usage: { elapsed_ms: number; run_ms: number; fuel?: number; memory_bytes?: number };
}

export interface Result extends Checked {
  columns: string[];
  types: (string | null)[];
  rows: Value[][];
  /** Whether a cap left rows out. */
  truncated: boolean;
  /** It throws if two columns have one name, since an object would lose one of them. */
  toObjects(): Record<string, Value>[];
}

/** As the tool `describe_schema` gives it. */
export interface Schema {
  datasource: string;
  engine: string;
  tables: ({ name: string; kind: string; columns: { name: string; type?: string }[] } & Record<string, unknown>)[];
  more_tables?: string[];
  omitted?: string;
}
