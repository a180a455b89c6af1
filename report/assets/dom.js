// Builds elements. A string child becomes a text node, so nothing from the results is ever parsed as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const mark = (name, x, y) => svg("use", { href: `#mark-${name}`, class: `mark ${name}`, x, y });

const symbol = (name) => svg("svg", { class: "symbol", width: 12, height: 12, "aria-hidden": true }, mark(name, 6, 6));

// A problem's text has no spaces, so a line may break after an underscore.
const breakable = (text) => text.split(/(?<=_)/).flatMap((part) => [part, html("wbr")]);

const numberCell = (...children) => html("td", { class: "number" }, ...children);
