// JSON Patch (RFC 6902). Only the containers on a changed path are copied, so views can compare by identity.

const keysOf = (pointer) =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

function child(node, key) {
  if (node === null || typeof node !== "object" || !Object.hasOwn(node, key)) throw new Error(`there is no "${key}"`);
  return node[key];
}

const read = (root, pointer) => keysOf(pointer).reduce(child, root);

function write(node, [key, ...deeper], operation, value) {
  if (key === undefined) return value;
  if (deeper.length) return write(node, [key], "replace", write(child(node, key), deeper, operation, value));
  if (operation !== "add") child(node, key);
  if (Array.isArray(node)) {
    const index = key === "-" ? node.length : Number(key);
    return node.toSpliced(index, operation === "add" ? 0 : 1, ...(operation === "remove" ? [] : [value]));
  }
  // A computed key makes even "__proto__" an ordinary member.
  const copy = { ...node, [key]: value };
  if (operation === "remove") delete copy[key];
  return copy;
}

function apply(root, { op, path, from, value }) {
  // The server has already checked its tests.
  if (op === "test") return root;
  if (op !== "move" && op !== "copy") return write(root, keysOf(path), op, value);
  return write(op === "move" ? write(root, keysOf(from), "remove") : root, keysOf(path), "add", read(root, from));
}

export const applyPatch = (root, operations) => operations.reduce(apply, root);
