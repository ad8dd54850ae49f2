import { createRequire } from "node:module";

import { SqlcordonError } from "./errors.js";

/** The path of the binary, which npm installs in a package for this platform. */
export function findBinary(): string {
  const name = `sqlcordon-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/sqlcordon`);
  } catch (cause) {
    const remedy = "Install without --omit=optional. There are packages for macOS, and for Linux with glibc.";
    throw new SqlcordonError(`the package ${name} is missing. ${remedy}`, { cause });
  }
}
