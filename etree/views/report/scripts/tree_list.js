// The sortable list of trees. It is virtualized: only the visible rows have elements.

const BASE_ROW_HEIGHT = 41, ATTRIBUTE_LINE_HEIGHT = 15, HEADER_HEIGHT = 28, OVERSCAN_ROW_COUNT = 3;
const ATTRIBUTE_LINE_LENGTH = 62, MAX_ATTRIBUTE_LINES = 2, MEASURED_TREE_COUNT = 20;

const formatAttributes = (tree) => tree.attributes.map((name) => report.listAttributeNames.get(name)).join(", ");

/** `direction` is 1 if a column first sorts ascending, else -1. */
function getListColumns() {
  const formatHeldOut = (value, { heldOut }) =>
    (Number.isNaN(value) ? "–" : formatMetric(value)) + ({ true: " ✓", false: " ✗" }[heldOut?.limits_hold] ?? "");
  const qualityDirection = report.isLowerBetter ? 1 : -1;
  const formatRank = (_, tree) => (tree.isListed ? formatCount(tree.rank) : tree.id);
  return [
    { key: "index", title: "#", description: "rank", formatValue: formatRank, direction: 1 },
    { key: "score", title: "Score", description: "score on the training rows", formatValue: formatMetric, direction: -1 },
    { key: "trainingQuality", title: "Training", description: `training ${getMeasureName()}`, formatValue: formatMetric, direction: qualityDirection },
    report.trees.some((tree) => tree.heldOut)
      && { key: "heldOutQuality", title: "Held-out", description: `held-out ${getMeasureName()}`, formatValue: formatHeldOut, direction: qualityDirection },
    { key: "leafCount", title: "Leaves", description: "leaves", formatValue: formatCount, direction: 1 },
    { key: "depth", title: "Depth", description: "depth", formatValue: formatCount, direction: 1 },
  ].filter(Boolean);
}

class TreeList {
  /** `actions` has the `selectTree` and `focusTree` methods of the page. */
  constructor(state, actions) {
    Object.assign(this, { state, actions, columns: getListColumns(), trees: [], selectedTrees: [] });
    const textLength = findMaximum(report.trees.slice(0, MEASURED_TREE_COUNT).map((tree) => formatAttributes(tree).length));
    const lineCount = Math.min(MAX_ATTRIBUTE_LINES, Math.ceil(textLength / ATTRIBUTE_LINE_LENGTH));
    this.rowHeight = BASE_ROW_HEIGHT + lineCount * ATTRIBUTE_LINE_HEIGHT;
    this.columnTemplate = `repeat(${this.columns.length}, minmax(0, 1fr))`;
    this.headers = this.columns.map((column) => createHtml("div", { role: "columnheader" },
      createButton(column.title, () => this.sortByColumn(column), { title: `Sort by ${column.description}` })));
    this.rows = createHtml("div", { role: "rowgroup", class: "rows" });
    this.rows.style.setProperty("--attribute-lines", lineCount);
    const headerRow = createHtml("div", { role: "row", class: "header", style: { gridTemplateColumns: this.columnTemplate } }, this.headers);
    this.element = createHtml("div", {
      class: "list", role: "grid", tabindex: 0, "aria-label": "Trees",
      onscroll: () => this.renderRows(), onkeydown: (event) => this.handleKey(event),
    }, enableRovingFocus(headerRow), this.rows);
    new ResizeObserver(() => this.scrollToActiveTree()).observe(this.element);
  }

  /** The state's `sort` is a column key, with the prefix "-" for descending order. */
  getSortOrder() {
    const { sort } = this.state.values, column = this.columns.find(({ key }) => key === sort.replace(/^-/, ""));
    return { column: column ?? this.columns[0], direction: sort.startsWith("-") ? -1 : 1 };
  }

  sortByColumn(column) {
    const order = this.getSortOrder(), direction = column === order.column ? -order.direction : column.direction;
    this.state.updateValues({ sort: `${direction < 0 ? "-" : ""}${column.key}` });
  }

  /** NaN sorts last in both directions. */
  showTrees(trees) {
    const { column, direction } = this.getSortOrder(), { key } = column;
    this.trees = trees.toSorted((first, second) =>
      Number.isNaN(first[key]) - Number.isNaN(second[key]) || direction * (first[key] - second[key]) || first.index - second.index);
    const sortOrder = direction > 0 ? "ascending" : "descending";
    this.headers.forEach((header, index) => header.setAttribute("aria-sort", this.columns[index] === column ? sortOrder : "none"));
    this.rows.style.height = `${trees.length * this.rowHeight}px`;
    this.element.setAttribute("aria-rowcount", trees.length + 1);
    this.element.scrollTop = 0;
    this.renderRows();
  }

  /** The last of `selectedTrees` is the active one, which the arrow keys replace. */
  markSelected(selectedTrees) {
    Object.assign(this, { selectedTrees, activeTree: selectedTrees.at(-1) });
    this.scrollToActiveTree();
  }

  scrollToActiveTree() {
    const top = this.trees.indexOf(this.activeTree) * this.rowHeight, { scrollTop, clientHeight } = this.element;
    if (top >= 0) this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + this.rowHeight + HEADER_HEIGHT - clientHeight));
    this.renderRows();
  }

  renderRows() {
    const start = Math.max(0, Math.floor(this.element.scrollTop / this.rowHeight) - OVERSCAN_ROW_COUNT);
    const visibleTrees = this.trees.slice(start, start + Math.ceil(this.element.clientHeight / this.rowHeight) + 2 * OVERSCAN_ROW_COUNT);
    setChildren(this.rows, visibleTrees.map((tree, offset) => this.createRow(tree, start + offset)));
    this.element.setAttribute("aria-activedescendant", visibleTrees.includes(this.activeTree) ? `tree-${this.activeTree.id}` : "");
  }

  createRow(tree, rowIndex) {
    const paneIndex = this.selectedTrees.indexOf(tree);
    const createCell = (text, className) => createHtml("div", { role: "gridcell", class: className }, text);
    tree.changesText ??= describeChanges(tree);
    return createHtml("div", {
      role: "row", id: `tree-${tree.id}`, "aria-rowindex": rowIndex + 2, "aria-selected": paneIndex >= 0,
      "data-pane": this.selectedTrees.length > 1 ? "AB"[paneIndex] : null,
      title: [tree.name, tree.attributes.join(", "), tree.changesText].join("\n"),
      style: { top: `${rowIndex * this.rowHeight}px`, height: `${this.rowHeight}px`, gridTemplateColumns: this.columnTemplate },
      onclick: (event) => this.actions.selectTree(tree, event.shiftKey),
    },
    this.columns.map(({ key, formatValue }) => createCell(formatValue(tree[key], tree))),
    createCell(formatAttributes(tree), "attributes"),
    createCell([tree.equivalentCountText && `${tree.equivalentCountText} equivalent · `, tree.changesText], "changes"));
  }

  handleKey(event) {
    if (event.key === "Enter" && event.target === this.element) return this.actions.focusTree();
    const pageSize = Math.max(1, Math.floor(this.element.clientHeight / this.rowHeight) - 1), treeCount = this.trees.length;
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: pageSize, PageUp: -pageSize, End: treeCount, Home: -treeCount }[event.key];
    if (!step || !treeCount || event.altKey) return;
    event.preventDefault();
    const rowIndex = Math.max(0, Math.min(treeCount - 1, this.trees.indexOf(this.activeTree) + step));
    this.actions.selectTree(this.trees[rowIndex], false, "list");
  }
}
