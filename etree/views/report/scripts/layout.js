// Node positions. A tree extends to the right, so a split with 77 branches is a readable column.

const CARD = { padding: 10, lineHeight: 16, maxWidth: 250, minWidth: 64, gapX: 44, gapY: 7, margin: 18, shapeWidth: 15 };
const OUTLINE = { maxPaneWidth: 640, indent: 24, maxWidth: 380 }; // The indented layout for narrow panes.
const MAX_UNFOLDED_LEAVES = 14; // A tree with more leaves starts folded.
const INITIAL_ROW_COUNT = 9; // Of a folded tree.
const INITIAL_BRANCH_COUNT = 6; // Of a split with more than INITIAL_ROW_COUNT branches.
const MAX_PARENT_OFFSET = 220; // Pixels below the first child, so that both are visible together.
const MAX_PREDICATE_LENGTH = 90;

/** Sets `visibleChildren` in each node to the initial state. Nodes with more rows are unfolded first. */
function applyInitialFolding(nodes) {
  const isSmall = nodes[0].leafCount <= MAX_UNFOLDED_LEAVES, queue = isSmall ? [] : [nodes[0]];
  const compareRowCounts = (first, second) => first.rowCount - second.rowCount;
  for (const node of nodes) node.visibleChildren = isSmall ? node.children : [];
  for (let remainingRows = INITIAL_ROW_COUNT - 1; queue.length;) {
    const node = queue.sort(compareRowCounts).pop();
    const isTruncated = node.children.length > INITIAL_ROW_COUNT;
    const addedRows = isTruncated ? INITIAL_BRANCH_COUNT : node.children.length - 1;
    if (!node.split || addedRows > remainingRows) continue;
    const largestChildren = new Set(node.children.toSorted((first, second) => compareRowCounts(second, first)).slice(0, INITIAL_BRANCH_COUNT));
    node.visibleChildren = node.children.filter((child) => !isTruncated || largestChildren.has(child));
    remainingRows -= addedRows;
    queue.push(...node.visibleChildren);
  }
}

function getHiddenChildren(node) {
  const visibleChildren = new Set(node.visibleChildren);
  return node.children.filter((child) => !visibleChildren.has(child));
}

/** Abbreviates the attribute among all attributes, and the predicate among those of the siblings. */
function formatCondition({ condition, attribute, predicate, parent }) {
  if (!parent) return condition;
  parent.shortPredicates ??= abbreviateNames(parent.children.map((child) => child.predicate), MAX_PREDICATE_LENGTH);
  return `${getShortAttributeName(attribute)} ${parent.shortPredicates.get(predicate)}`;
}

const formatProbability = (node) => formatPercent(node.probabilities[node.predictedClass]) + (report.hasClassWeights ? " weighted" : "");

/** Returns the text lines of a node's card. `fields` has a Boolean for each part of the text. */
function getCardLines(node, fields, maxWidth) {
  const wrapLines = (text, font, fill, indent = 0) => wrapText(text, font, maxWidth - 2 * CARD.padding - 6 - indent)
    .map((line, index) => ({ text: line, font, fill, indent, hasShape: indent > 0 && index === 0, isContinuation: index > 0 }));
  const prediction = [
    fields.class && getShortClassLabel(node.label),
    fields.probability && formatProbability(node),
    fields.rows && formatQuantity(node.rowCount, getRowUnit()),
  ].filter(Boolean).join(" · ");
  const subtreeSize = node.visibleChildren.length
    ? node.children.length > 2 && `${formatCount(node.children.length)} branches`
    : formatLeafCount(node.leafCount);
  const split = fields.split && node.split && [`by ${getShortAttributeName(node.split.attribute)}`, subtreeSize].filter(Boolean).join(" · ");
  return [
    fields.condition && wrapLines(formatCondition(node), BOLD_FONT, TEXT_COLOR),
    prediction && wrapLines(prediction, REGULAR_FONT, TEXT_COLOR, fields.class ? CARD.shapeWidth : 0),
    split && wrapLines(split, REGULAR_FONT, MUTED_COLOR),
  ].filter(Boolean).flat();
}

function createCard(depth, lines, properties) {
  const lineWidths = lines.map(({ text, font, indent }) => measureText(text, font) + indent + 2 * CARD.padding + 6);
  const height = Math.max(lines.length, 0.5) * CARD.lineHeight + (properties.node ? 17 : 10);
  return { depth, lines, height, minWidth: Math.ceil(Math.max(CARD.minWidth, ...lineWidths)), children: [], ...properties };
}

/** Returns a card per visible node in preorder, and a placeholder for the hidden branches of each truncated split. */
function createCards(root, fields, getMaxWidth) {
  const cards = [];
  const visitNode = (node) => {
    const card = createCard(node.depth, getCardLines(node, fields, getMaxWidth(node.depth)), { node });
    cards.push(card);
    card.children = node.visibleChildren.map(visitNode);
    const hiddenCount = node.children.length - node.visibleChildren.length;
    if (node.visibleChildren.length && hiddenCount) {
      const line = { text: `+ ${formatCount(hiddenCount)} more branches`, font: REGULAR_FONT, fill: ACCENT_COLOR, indent: 0 };
      cards.push(createCard(node.depth + 1, [line], { truncatedNode: node }));
      card.children.push(cards.at(-1));
    }
    return card;
  };
  visitNode(root);
  return cards;
}

function arrangeInColumns(cards) {
  const columns = [...groupByKeys(cards, (card) => [card.depth]).values()], minYByDepth = columns.map(() => CARD.margin);
  let x = CARD.margin, nextLeafY = CARD.margin;
  for (const column of columns) {
    const width = findMaximum(column.map((card) => card.minWidth));
    for (const card of column) Object.assign(card, { x, width });
    x += width + CARD.gapX;
  }
  const assignY = (card) => {
    card.children.forEach(assignY);
    const [firstY, lastY] = [card.children[0], card.children.at(-1)].map((child) => child && child.y + child.height / 2);
    const preferredY = firstY ? Math.min((firstY + lastY) / 2, firstY + MAX_PARENT_OFFSET) - card.height / 2 : nextLeafY;
    card.y = Math.max(preferredY, minYByDepth[card.depth]);
    minYByDepth[card.depth] = card.y + card.height + CARD.gapY;
    if (!firstY) nextLeafY = minYByDepth[card.depth];
  };
  assignY(cards[0]);
}

function arrangeAsOutline(cards) {
  const totalWidth = findMaximum(cards.map((card) => card.depth * OUTLINE.indent + card.minWidth));
  let y = CARD.margin;
  for (const card of cards) {
    Object.assign(card, { x: CARD.margin + card.depth * OUTLINE.indent, y, width: totalWidth - card.depth * OUTLINE.indent });
    y += card.height + CARD.gapY;
  }
}

function computeLayout(root, fields, isOutline) {
  const getMaxWidth = (depth) => Math.max(CARD.maxWidth, isOutline ? OUTLINE.maxWidth - depth * OUTLINE.indent : 0);
  const cards = createCards(root, fields, getMaxWidth);
  (isOutline ? arrangeAsOutline : arrangeInColumns)(cards);
  const width = findMaximum(cards.map((card) => card.x + card.width)) + CARD.margin + 8;
  return { cards, isOutline, width, height: findMaximum(cards.map((card) => card.y + card.height)) + CARD.margin };
}
