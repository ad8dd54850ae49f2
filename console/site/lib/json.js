// JSON that keeps 64-bit integers. A tenant's id that was rounded on its way back to the host would be another tenant's.

const { rawJSON } = /** @type {{rawJSON?: (text: string) => unknown}} */ (JSON);

/** @param {unknown} value */
const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);

/**
 * Wide integers become opaque values, which `JSON.stringify` writes back digit for digit.
 * @param {string} text
 */
export function parseExact(text) {
  /** @type {(key: string, value: unknown, context?: {source: string}) => unknown} */
  const keep = (_key, value, context) => (isRounded(value) && rawJSON && context ? rawJSON(context.source) : value);
  return JSON.parse(text, keep);
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export function writeExact(value, indent) {
  /** @type {(key: string, value: unknown) => unknown} */
  const check = (key, value) => {
    if (isRounded(value)) throw new Error(`This browser would round the number in “${key}”. Use a newer one, or the API.`);
    return value;
  };
  return JSON.stringify(value, check, indent);
}

/**
 * Reads what was typed into a field. An empty field gives `undefined`.
 * @param {string | undefined} text
 * @param {string} field
 */
export function parseField(text, field) {
  try {
    return text?.trim() ? parseExact(text) : undefined;
  } catch (cause) {
    throw Object.assign(new Error(`${field}: this is not valid JSON`, { cause }), { field });
  }
}
