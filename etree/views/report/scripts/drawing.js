// Draws a layout as SVG. Colors and fonts are attributes, so the SVG can be saved without the style sheet.

const MAX_EDGE_WIDTH = 16, MAX_CURVE_HEIGHT = 420;

function drawEdge(parent, child, isCurved, totalRowCount) {
  const [x0, y0, x1, y1] = [parent.x + parent.width, parent.y + parent.height / 2, child.x, child.y + child.height / 2];
  const middleX = (x0 + x1) / 2, cornerY = Math.sign(y1 - y0) * Math.min(10, Math.abs(y1 - y0) / 2);
  const rowCount = child.node?.rowCount ?? sumValues(getHiddenChildren(child.truncatedNode).map((node) => node.rowCount));
  return createSvg("path", {
    d: isCurved
      ? `M${x0} ${y0}C${middleX} ${y0} ${middleX} ${y1} ${x1} ${y1}`
      : `M${x0} ${y0}H${middleX - 10}q10 0 10 ${cornerY}V${y1 - cornerY}q0 ${cornerY} 10 ${cornerY}H${x1}`,
    "stroke-width": Math.max(1.5, (MAX_EDGE_WIDTH * rowCount) / totalRowCount).toFixed(1),
  });
}

function drawEdges(card, totalRowCount, isOutline) {
  if (isOutline) {
    const start = `M${card.x + OUTLINE.indent / 2} ${card.y + card.height}`;
    return card.children.map((child) =>
      createSvg("path", { d: `${start}V${child.y + child.height / 2 - 8}q0 8 8 8H${child.x}`, "stroke-width": 2 }));
  }
  const isCurved = card.children.every((child) => Math.abs(child.y - card.y) < MAX_CURVE_HEIGHT);
  return card.children.map((child) => drawEdge(card, child, isCurved, totalRowCount));
}

/** Draws a stacked bar of `counts`, which is indexed like `classLabels`. */
function drawClassBar(counts, classLabels, x, y, width, height) {
  const total = sumValues(counts);
  return counts.map((count, index) => {
    const length = (width * count) / total;
    x += length;
    return count > 0 && createSvg("rect", { x: x - length, y, width: length > 2 ? length - 1 : length, height, fill: getClassColor(classLabels[index]) });
  });
}

/** A wrapped text is one element with a `tspan` per line, so that it can be searched and copied whole. */
function drawCardText({ lines, node }) {
  const elements = [];
  lines.forEach(({ text, font, fill, indent, hasShape, isContinuation }, index) => {
    const position = { x: CARD.padding + indent, y: 17 + index * CARD.lineHeight };
    if (hasShape) elements.push(drawClassShape(node.label, CARD.padding + 5, position.y - 4));
    if (isContinuation) elements.at(-1).append(createSvg("tspan", position, text));
    else elements.push(createSvg("text", { ...position, fill, ...font }, text));
  });
  return elements;
}

function drawFoldButton({ node, width, height }) {
  return createSvg("g", { class: "fold-button", transform: `translate(${width} ${height / 2})` },
    createSvg("circle", { r: 8, fill: "#fff", stroke: "#8794a4" }),
    createSvg("path", { d: node.visibleChildren.length ? "M-4 0h8" : "M-4 0h8M0-4v8", stroke: TEXT_COLOR, "stroke-width": 1.5 }));
}

function drawBadge(card, text) {
  const font = { "font-size": 10.5, "font-weight": 400 }, width = measureText(text, font) + 16;
  return createSvg("g", { class: "badge", transform: `translate(${card.width - width - 8} -6)` },
    createSvg("rect", { width, height: 14, rx: 7, fill: TEXT_COLOR }),
    createSvg("text", { x: width / 2, y: 10.5, fill: "#fff", "text-anchor": "middle", ...font }, text));
}

/** `markers` maps a badge text to its set of nodes. A card that hides a marked node gets the text with "below". */
function getBadgeText({ node, truncatedNode }, markers) {
  const containsNode = (root, nodes) => nodes.has(root) || root.children.some((child) => containsNode(child, nodes));
  const hiddenNodes = truncatedNode || !node.visibleChildren.length ? getHiddenChildren(truncatedNode ?? node) : [];
  return Object.entries(markers).filter(([, nodes]) => nodes.size).map(([text, nodes]) =>
    (nodes.has(node) ? text : hiddenNodes.some((child) => containsNode(child, nodes)) && `${text} below`)).filter(Boolean).join(", ");
}

function describeNode(node) {
  const prediction = `${node.label}, ${formatProbability(node)}, ${formatQuantity(node.rowCount, getRowUnit())}`;
  return `${node.condition}: ${prediction}${node.split ? `; split by ${node.split.attribute}` : ""}`;
}

function drawCard(card, classLabels, markers) {
  const { node, x, y, width, height } = card, box = { width, height, rx: 7 };
  const attributes = { transform: `translate(${x} ${y})`, role: "treeitem", "aria-level": card.depth + 1, tabindex: -1 };
  const badgeText = getBadgeText(card, markers), badge = Boolean(badgeText) && drawBadge(card, badgeText);
  const createTitle = (text) => createSvg("title", {}, [text, badgeText].filter(Boolean).join("; "));
  if (!node) {
    return createSvg("g", { ...attributes, class: "placeholder" }, createTitle(card.lines[0].text),
      createSvg("rect", { ...box, class: "box", fill: "#fff", stroke: ACCENT_COLOR, "stroke-dasharray": "3 3" }), drawCardText(card), badge);
  }
  const color = getClassColor(node.label);
  return createSvg("g", { ...attributes, class: "node", "aria-expanded": node.split && node.visibleChildren.length > 0 },
    createTitle(describeNode(node)),
    createSvg("rect", { ...box, fill: "#fff" }),
    createSvg("rect", { ...box, class: "box", stroke: node.split ? "#aab4c1" : color, fill: color, "fill-opacity": node.split ? 0 : 0.1 }),
    drawCardText(card),
    drawClassBar(node.counts, classLabels, CARD.padding, height - 9, width - 2 * CARD.padding, 4),
    node.split && drawFoldButton(card), badge);
}

/** Returns the SVG element, and sets `element` in each card. */
function drawTree({ cards, isOutline, width, height }, classLabels, markers) {
  return createSvg("svg", { viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY, role: "tree", "aria-label": "Nodes" },
    createSvg("g", { fill: "none", stroke: "#c9d1db", "aria-hidden": true }, cards.map((card) => drawEdges(card, cards[0].node.rowCount, isOutline))),
    cards.map((card) => (card.element = drawCard(card, classLabels, markers))));
}
