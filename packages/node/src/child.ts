import { type ChildProcessByStdio, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";

import { findBinary } from "./binary.js";
import { ConfigError, Crashed, Refused, SqlcordonError } from "./errors.js";

const MS_TO_END = 15_000;
const CLOSED = {
  kind: "cancelled",
  reason: "the connection was closed during the call",
  remediation: "Send it again if you still need its result.",
};

interface Pending {
  resolve(text: string): void;
  reject(error: unknown): void;
}

/** One run of `sqlcordon embed`. It keeps the program running only while it has a call. */
export class Child {
  readonly opened: Promise<void>;
  readonly #process: ChildProcessByStdio<Writable, Readable, null>;
  readonly #pending = new Map<number, Pending>();
  readonly #ended: Promise<void>;
  #nextNumber = 0;
  #failure: Error | undefined;
  #isClosing = false;

  constructor(settings: string, cwd: string) {
    this.#process = spawn(findBinary(), ["embed"], { cwd, stdio: ["pipe", "pipe", "inherit"] });
    this.#process.on("error", (cause) => this.#fail(new SqlcordonError("cannot start sqlcordon", { cause })));
    // A write to a child that has ended fails, and its end is reported below.
    this.#process.stdin.on("error", () => undefined);
    this.#ended = new Promise((resolve) => {
      this.#process.on("close", (code, signal) => {
        this.#fail(code === 0 ? new Refused(CLOSED, true) : new Crashed(signal ?? `status ${code}`));
        resolve();
      });
    });
    this.#readLines();
    this.opened = this.send(settings).then((text) => {
      const { error } = JSON.parse(text) as { error?: string };
      if (error !== undefined) throw this.#fail(new ConfigError(error));
    });
  }

  get isUsable(): boolean {
    return this.#failure === undefined && this.#process.exitCode === null && this.#process.signalCode === null;
  }

  async send(message: string, signal?: AbortSignal): Promise<string> {
    signal?.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const number = this.#nextNumber++;
    const abort = () => {
      this.#process.stdin.write(`${number}\n`);
      this.#pending.get(number)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(number, { resolve, reject });
        this.#keepProgramRunning();
        this.#process.stdin.write(`${number} ${message}\n`);
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#pending.delete(number);
      this.#keepProgramRunning();
    }
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    this.#keepProgramRunning();
    this.#process.stdin.end();
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), MS_TO_END);
    await this.#ended;
    clearTimeout(timer);
  }

  /** Node's own reader of lines also splits at characters that JSON may hold, and gives half a line after a crash. */
  #readLines(): void {
    let line = "";
    this.#process.stdout.setEncoding("utf8").on("data", (chunk: string) => {
      const [first = "", ...others] = chunk.split("\n");
      line += first;
      for (const next of others) {
        this.#pending.get(parseInt(line))?.resolve(line.slice(line.indexOf(" ")));
        line = next;
      }
    });
  }

  #keepProgramRunning(): void {
    const method = this.#pending.size > 0 || this.#isClosing ? "ref" : "unref";
    for (const handle of [this.#process, this.#process.stdin as Socket, this.#process.stdout as Socket]) handle[method]();
  }

  #fail(error: Error): Error {
    this.#failure ??= error;
    for (const pending of this.#pending.values()) pending.reject(this.#failure);
    return this.#failure;
  }
}
