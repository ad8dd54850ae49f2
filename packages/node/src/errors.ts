/** The base of this package's errors. */
export class SqlcordonError extends Error {
  override name = this.constructor.name;
}

/** The database's URL, the config file or a limit cannot be used. */
export class ConfigError extends SqlcordonError {}

export interface Refusal {
  kind: string;
  limit?: string;
  reason: string;
  remediation: string;
  retry_after_ms?: number;
}

/** A call got no data. The properties are those of the Envelope's refusal. */
export class Refused extends SqlcordonError {
  readonly kind: string;
  readonly limit: string | undefined;
  readonly reason: string;
  readonly remediation: string;
  readonly retryAfterMs: number | undefined;

  constructor(
    refusal: Refusal,
    readonly retryable: boolean,
    readonly auditId?: string,
  ) {
    super(`${refusal.kind}: ${refusal.reason}. ${refusal.remediation}`);
    this.kind = refusal.kind;
    this.limit = refusal.limit;
    this.reason = refusal.reason;
    this.remediation = refusal.remediation;
    this.retryAfterMs = refusal.retry_after_ms;
  }
}

/** The child process ended during the call. The next call starts another. */
export class Crashed extends Refused {
  constructor(status: string) {
    const reason = `sqlcordon's process ended during the call, with ${status}`;
    super({ kind: "other", reason, remediation: "Send it again if you still need its result." }, true);
  }
}
