// Files as AG-UI content parts, and how they look in a message.

import { newId } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";

// Base64 adds a third, and the server takes 32 MiB by default.
export const MAX_BYTES = 20 * 1024 * 1024;
const PREVIEWED = /^image\/(?:png|jpeg|gif|webp)$/;
// Browsers often have no type for these.
const TYPES = { md: "text/markdown", csv: "text/csv", txt: "text/plain" };

export function partOf(file) {
  const mimeType = file.type || (TYPES[file.name.split(".").pop()] ?? "application/octet-stream");
  const type = /^(image|audio|video)\//.exec(mimeType)?.[1] ?? "document";
  const metadata = { kaboo_id: newId(), kaboo_kind: type, kaboo_name: file.name, filename: file.name };
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(reader.error);
    reader.onload = () =>
      resolve({ type, source: { type: "data", value: reader.result.split(",").pop(), mimeType }, metadata });
    reader.readAsDataURL(file);
  });
}

export const nameOf = (part) => String(part.metadata?.filename ?? part.metadata?.kaboo_name ?? part.type);

export const bytesOf = (part) => (part.source.value.length * 3) / 4;

/** Only inline images get a preview: a remote one is never loaded. */
export function attachmentChip(part, ...extras) {
  const { type, mimeType, value } = part.source ?? {};
  const preview =
    type === "data" && PREVIEWED.test(mimeType) && h("img", { src: `data:${mimeType};base64,${value}`, alt: "" });
  return h("span.attachment", preview || icon("file"), h("span", nameOf(part)), ...extras);
}
