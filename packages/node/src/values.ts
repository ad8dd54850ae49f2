// JavaScript's values, to and from the JSON of `sqlcordon embed`.

/** An integer is a bigint only beyond ±(2^53−1). A decimal and a time of day are strings. */
export type Value = null | boolean | number | bigint | string | Uint8Array | Date | Value[] | { [name: string]: Value };
export type Param = null | boolean | number | bigint | string | Uint8Array | Date;

type Tagged = Partial<Record<"$int" | "$real" | "$decimal" | "$bytes" | "$date" | "$time" | "$timestamp", string>> & {
  $object?: [string, unknown][];
};

const HAS_ZONE = /[T ].*[Z+-]/;

export function decodeValue(json: unknown): Value {
  if (Array.isArray(json)) return json.map(decodeValue);
  if (json === null || typeof json !== "object") return json as Value;
  const { $int, $real, $decimal, $bytes, $date, $time, $timestamp, $object = [] } = json as Tagged;
  if ($int !== undefined) return BigInt($int);
  if ($real !== undefined) return Number($real);
  if ($bytes !== undefined) return Buffer.from($bytes, "base64");
  if ($date !== undefined) return new Date($date);
  if ($timestamp !== undefined) return toDate($timestamp);
  return $decimal ?? $time ?? Object.fromEntries($object.map(([name, member]) => [name, decodeValue(member)]));
}

/** Without a zone, JavaScript would shift it by this machine's. */
function toDate(text: string): Date | string {
  const date = new Date(text.replace(" ", "T") + (HAS_ZONE.test(text) ? "" : "Z"));
  return Number.isNaN(date.getTime()) ? text : date;
}

export function encodeParam(param: Param): unknown {
  if (param instanceof Uint8Array) return { base64: Buffer.from(param).toString("base64") };
  if (param instanceof Date) return param.toISOString();
  // JSON would write 2 ** 60 as another integer.
  if (Number.isInteger(param) && !Number.isSafeInteger(param)) return { $real: String(param) };
  if (param === null || Number.isFinite(param) || ["string", "boolean", "bigint"].includes(typeof param)) return param;
  throw new TypeError(`a parameter cannot be ${typeof param === "number" ? param : `of type ${typeof param}`}`);
}

export function encode(message: object): string {
  return JSON.stringify(message, (_, value: unknown) => (typeof value === "bigint" ? { $int: String(value) } : value));
}
