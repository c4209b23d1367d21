// DOM construction. Text enters the document only as text nodes and attribute values.

const TEXT_COLOR = "#1b2430", MUTED_COLOR = "#5a6675", ACCENT_COLOR = "#1f4fa8";

/** Sets attributes, `on…` listeners and `style` properties. Skips null and undefined values. */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value != null) element.setAttribute(name, value);
  }
  return element;
}

/** Replaces the children. Flattens nested arrays, and skips false, null and undefined. */
function setChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child !== false && child != null) element.append(child);
  return element;
}

const createHtml = (tag, attributes = {}, ...children) =>
  setChildren(setAttributes(document.createElement(tag), attributes), children);
const createSvg = (tag, attributes = {}, ...children) =>
  setChildren(setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
const createButton = (content, onclick, attributes = {}) => createHtml("button", { type: "button", onclick, ...attributes }, content);
const createLink = (content, onclick, attributes = {}) => createButton(content, onclick, { class: "link", ...attributes });
const createParagraph = (...content) => createHtml("p", {}, content);
const createNote = (...content) => createHtml("p", { class: "note" }, content);
const createMeter = (fraction) =>
  createHtml("span", { class: "meter" }, createHtml("span", { style: { width: `${100 * fraction}%` } }));

/** `columnTypes` has "t" for each text column; other columns are numeric. The first cell is the row header. */
function createTable(caption, headings, rows, columnTypes = "t") {
  const getClass = (columnIndex) => (columnTypes[columnIndex] === "t" ? "text" : "number");
  const createHeading = (content, index) => createHtml("th", { class: getClass(index), scope: "col" }, content);
  const createCell = (content, index) =>
    createHtml(index ? "td" : "th", { class: getClass(index), scope: index ? null : "row" }, content);
  return createHtml("table", {},
    caption && createHtml("caption", {}, caption),
    createHtml("thead", {}, createHtml("tr", {}, headings.map(createHeading))),
    createHtml("tbody", {}, rows.map((row) => createHtml("tr", {}, row.map(createCell)))));
}

function setTabStop(controls, activeControl) {
  for (const control of controls) control.tabIndex = control === activeControl ? 0 : -1;
}

/** Makes the controls in `container` one tab stop, within which the arrow keys move the focus. */
function enableRovingFocus(container, onMove) {
  const getControls = () => [...container.querySelectorAll("button:not([hidden]), input")];
  setTabStop(getControls(), getControls()[0]);
  return setAttributes(container, {
    onfocusin: ({ target }) => setTabStop(getControls(), target),
    onkeydown: (event) => {
      const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
      if (!step || event.altKey) return;
      event.preventDefault();
      event.stopPropagation();
      const controls = getControls(), control = controls.at((controls.indexOf(event.target) + step) % controls.length);
      control.focus();
      onMove?.(control);
    },
  });
}

const createToolbar = (label, className, ...content) =>
  enableRovingFocus(createHtml("div", { class: className, role: "toolbar", "aria-label": label }, content));

/** A row of tabs. `onSelect` gets the name of the tab that the user activates. */
class TabList {
  constructor(label, names, onSelect) {
    this.buttonsByName = new Map(names.map((name) => [name, createButton(name, () => onSelect(name), { role: "tab" })]));
    const tabList = createHtml("div", { role: "tablist", "aria-label": label }, [...this.buttonsByName.values()]);
    this.element = enableRovingFocus(tabList, (button) => button.click());
  }

  markSelected(selectedName) {
    for (const [name, button] of this.buttonsByName) button.setAttribute("aria-selected", name === selectedName);
    setTabStop(this.buttonsByName.values(), this.buttonsByName.get(selectedName));
  }
}
