const plain = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value);

export const number = (value) => (Math.abs(value) < 1 ? small : plain).format(value);

/** A number with its unit: currency signs go in front, `%` right behind, and words after a space. */
export function quantity(value, unit, short = false) {
  const digits = short ? compact.format(Math.abs(value)) : number(Math.abs(value));
  const sign = value < 0 ? "−" : "";
  if (typeof unit !== "string" || !unit) return sign + digits;
  if (/^\p{Sc}$/u.test(unit)) return sign + unit + digits;
  if (unit === "%") return `${sign}${digits}%`;
  return short ? sign + digits : `${sign}${digits} ${unit}`;
}

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const tokens = (usage) => (usage?.totalTokens > 0 ? count(usage.totalTokens, "token") : "");

export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(milliseconds / 60_000)} min ${Math.floor(milliseconds / 1000) % 60} s`;
}

export const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** A string as it is, anything else as JSON. */
export const asText = (value, indent) =>
  typeof value === "string" ? value : (JSON.stringify(value, null, indent) ?? "");

export function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The words of a message, whose content is a string or a list of parts. */
export const textOf = (content) =>
  Array.isArray(content)
    ? content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n")
    : asText(content);
