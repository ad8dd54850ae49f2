#!/usr/bin/env node
// The `sqlcordon` command.

import { spawn } from "node:child_process";
import { constants } from "node:os";

import { findBinary } from "./binary.js";

const [binary, parameters] = [findBinary(), process.argv.slice(2)];
// Since Node.js 22.15 the binary can take this process's place, and then not even SIGKILL leaves it behind.
process.execve?.(binary, ["sqlcordon", ...parameters], process.env);

const child = spawn(binary, parameters, { stdio: "inherit", argv0: "sqlcordon" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const) {
  process.on(signal, () => child.kill(signal));
}
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
