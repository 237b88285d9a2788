// Building the page. Every string becomes a text node or an attribute's value, never markup.

const SVG_TAGS = new Set(["svg", "path"]);
// Characters that could hide or reorder what a person reads, such as part of a command that they approve.
// eslint-disable-next-line no-control-regex -- finding them is its job
const UNSEEN = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028\u2029\u202a-\u202e\u2066-\u2069\ufeff]/g;

export function visible(text) {
  const escape = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, escape);
}

// h("a.button", { href }, "Text"). The attributes are optional; null, false and "" children are left out.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  element.handlers = {};
  for (const [key, value] of Object.entries(attributes)) {
    if (value === null || value === undefined || value === false) continue;
    if (key === "class") classes.push(value);
    else if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (key.startsWith("on")) element[key] = element.handlers[key] = value;
    else if (key === "value" && tag === "textarea") element.value = value;
    else element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.setAttribute("class", classes.join(" "));
  for (const child of present(children)) element.append(child instanceof Node ? child : visible(String(child)));
  return element;
}

function present(children) {
  return children.flat(Infinity).filter((child) => child || child === 0);
}

// Make `parent` hold `children`, keeping the nodes that it has, so that focus, scrolling and typing survive an update.
export function update(parent, children) {
  const wanted = present([children]);
  const spare = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((fresh) => {
    const kept = spare.get(identity(fresh))?.shift();
    return kept ? become(kept, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function identity(node) {
  return `${node.nodeName} ${node.classList?.[0]} ${node.getAttribute?.("data-key")}`;
}

function become(node, fresh) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== fresh.data) node.data = fresh.data;
    return node;
  }
  const value = fresh.value;
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = fresh.style.cssText;
    else if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  for (const key in { ...node.handlers, ...fresh.handlers }) node[key] = fresh.handlers[key] ?? null;
  node.handlers = fresh.handlers;
  update(node, [...fresh.childNodes]);
  if (node.matches("select, textarea, input:not(:focus), input[type=range]") && node.value !== value)
    node.value = value;
  if (node.matches("input[type=checkbox]")) node.checked = fresh.checked;
  return node;
}
