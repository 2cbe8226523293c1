// Building elements. Strings only ever become text nodes, so users' labels cannot become markup.

const shown = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** `h("p.muted", {title: "…", onclick}, "text", node)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...shown(children));
  return element;
}

const controls = (parent) => [...parent.querySelectorAll("a, button, select")];
const identity = (control) => control.getAttribute("aria-label") ?? control.textContent;

/** Replace what `parent` holds, and keep the keyboard's place in it. */
export function fill(parent, ...children) {
  const focused = controls(parent).find((control) => control === document.activeElement);
  parent.replaceChildren(...shown(children));
  if (!focused) return;
  controls(parent).find((control) => identity(control) === identity(focused))?.focus({ preventScroll: true });
}

let ids = 0;
export const newId = () => `id-${++ids}`;
