// Building and updating elements. Strings always become text nodes, never markup.

function fill(element, classes, parts) {
  if (classes.length) element.setAttribute("class", classes.join(" "));
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  for (const part of parts.flat()) if (part != null && part !== false) element.append(part);
  return element;
}

/** `h("button.primary", {type: "submit", onclick}, "Send")` */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

// Views update on every frame, so these setters leave the page alone when nothing changed.

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

export function show(element, visible) {
  if (element.hidden === Boolean(visible)) element.hidden = !visible;
}

/** Show the element with this text, or hide it when there is none. */
export function showText(element, text) {
  show(element, text);
  setText(element, text || "");
}

/**
 * Keep `parent`'s children in step with a list. `create(item)` returns a view, `{element, update?}`, which lives as
 * long as its key is listed, so focus, selection and open sections survive.
 */
export function list(parent, create, keyOf = (item) => item) {
  let views = new Map();
  return (items) => {
    const next = new Map(items.map((item) => [keyOf(item), item]));
    for (const [key, view] of views) if (!next.has(key)) view.element.remove();
    let cursor = parent.firstChild;
    for (const [key, item] of next) {
      const view = views.get(key) ?? create(item);
      next.set(key, view);
      if (view.element === cursor) cursor = cursor.nextSibling;
      else parent.insertBefore(view.element, cursor);
      view.update?.(item);
    }
    views = next;
  };
}

/** Keep one child, built again whenever the value is another; none while it is null or undefined. */
export function slot(parent, create) {
  const sync = list(parent, create);
  return (value) => sync(value == null ? [] : [value]);
}
