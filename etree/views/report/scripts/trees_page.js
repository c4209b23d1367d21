// The Trees page: the sidebar, and one tree pane or two.

const CARD_FIELDS = ["condition", "split", "class", "probability", "rows"];

class TreesPage {
  constructor(state) {
    this.state = state;
    this.fields = Object.fromEntries(CARD_FIELDS.map((name) => [name, true]));
    this.allPanes = [new TreePane(this.fields, state), new TreePane(this.fields, state)];
    this.sidebar = report.trees.length ? new Sidebar(state, this) : null;
    this.listButton = createButton("List", () => this.setSidebarVisible(this.sidebar.element.hidden), { "aria-pressed": true, title: "Hide or show the list" });
    this.compareButton = createButton("Compare", () => this.toggleComparison());
    this.differenceLabel = createHtml("span", { class: "note", "aria-live": "polite" });
    this.differenceControls = createHtml("div", { class: "differences" },
      createButton("‹", () => this.stepDifference(-1), { "aria-label": "Previous difference" }),
      createButton("›", () => this.stepDifference(1), { "aria-label": "Next difference" }), this.differenceLabel);
    const fieldCheckboxes = CARD_FIELDS.map((name) => createHtml("label", {},
      createHtml("input", { type: "checkbox", checked: "", onchange: ({ target }) => this.setCardField(name, target.checked) }), name));
    this.paneContainer = createHtml("div", { class: "panes", onkeydown: (event) => event.key === "Escape" && this.focusList() }, this.allPanes[0].element);
    this.element = createHtml("div", { class: "trees-page" }, this.sidebar?.element,
      createHtml("div", { class: "content" },
        createHtml("div", { class: "options" }, this.sidebar && this.listButton, this.compareButton, this.differenceControls,
          createToolbar("Nodes show", "fields", createHtml("span", {}, "Nodes show"), fieldCheckboxes)),
        this.paneContainer));
  }

  /** The pane that a selection replaces: B while comparing. */
  get activePane() {
    return this.panes.at(-1);
  }

  render(values) {
    const findDefaultTree = () => (hasActiveFilters(values) && findBestTree(filterTrees(values))) || report.trees[0] || report.pairTrees[0];
    const trees = [report.treesById.get(values.tree) ?? findDefaultTree(), report.treesById.get(values.compare)].filter(Boolean);
    const isComparing = trees.length === 2, secondElement = this.allPanes[1].element;
    this.panes = this.allPanes.slice(0, trees.length);
    if (!isComparing) secondElement.remove();
    else if (!secondElement.isConnected) this.paneContainer.append(secondElement);
    this.paneContainer.classList.toggle("comparing", isComparing);
    this.compareButton.setAttribute("aria-pressed", isComparing);
    this.differenceControls.hidden = !isComparing;
    this.panes.forEach((pane, index) => pane.showTree(trees[index]));

    // Trees of different pairs cover different rows, so their nodes do not correspond.
    const isComparable = isComparing && trees[0].pair === trees[1].pair;
    this.differences = isComparable ? findDifferences(this.panes[0].nodes, this.panes[1].nodes) : [];
    this.differenceIndex = null;
    setChildren(this.differenceLabel, isComparable ? formatQuantity(this.differences.length, "difference") : "different rows");
    this.panes.forEach((pane, index) => {
      pane.viewer.setMarkers({ differs: new Set(this.differences.map((nodes) => nodes[index])), match: new Set(pane.findMatches(values.search)) });
      pane.showDetails(values.details, isComparable ? this.panes[1 - index].nodes : null);
    });
    this.sidebar?.render(values, trees);
  }

  /** Shows `tree` in the active pane, or in pane B if `isCompared`. A `mergeKey` marks keyboard browsing, which does not scroll. */
  selectTree(tree, isCompared = false, mergeKey = null) {
    this.state.updateValues({ page: "Trees", [isCompared || this.panes.length === 2 ? "compare" : "tree"]: tree.id }, mergeKey);
    if (!mergeKey) this.scrollToActivePane();
  }

  /** Changes filters and shows the best tree that passes. A search keeps the current tree if that passes. */
  updateFilters(changes, mergeKey) {
    const filters = { ...this.state.values, ...changes }, trees = filterTrees(filters), { tree } = this.activePane;
    const keepsTree = !hasActiveFilters(filters) || ("search" in changes && trees.includes(tree));
    const { id } = (!keepsTree && findBestTree(trees)) || tree;
    this.state.updateValues({ ...changes, [this.panes.length === 2 ? "compare" : "tree"]: id }, mergeKey);
  }

  /** Replaces the filters, and shows `tree` at its first node that matches them. */
  selectFilteredTree(filters, tree) {
    this.state.updateValues({ ...EMPTY_FILTERS, ...filters, page: "Trees", tree: tree.id, compare: "" });
    this.scrollToActivePane();
    this.activePane.viewer.revealNode(this.activePane.findMatches(this.state.values.search)[0] ?? this.activePane.nodes[0]);
  }

  scrollToActivePane() {
    this.activePane.element.scrollIntoView({ block: "start" });
  }

  focusTree() {
    const { viewer } = this.activePane;
    this.scrollToActivePane();
    viewer.goToCard(viewer.findCard(viewer.selectedNode));
  }

  focusList() {
    if (!this.sidebar) return;
    this.setSidebarVisible(true);
    this.sidebar.list.element.focus();
  }

  setSidebarVisible(isVisible) {
    this.sidebar.element.hidden = !isVisible;
    this.listButton.setAttribute("aria-pressed", isVisible);
  }

  showNextMatch() {
    const { viewer } = this.activePane, matches = this.activePane.findMatches(this.state.values.search);
    if (matches.length) viewer.revealNode(matches[(matches.indexOf(viewer.selectedNode) + 1) % matches.length], false);
  }

  toggleComparison() {
    const { tree } = this.panes[0];
    const otherTree = report.trees.find((other) => other.root !== tree.root) ?? report.trees.find((other) => other !== tree) ?? tree;
    this.state.updateValues({ compare: this.panes.length === 2 ? "" : otherTree.id });
  }

  /** Reveals the next (`step` 1) or previous (`step` -1) difference in both panes, with its branches unfolded. */
  stepDifference(step) {
    const count = this.differences.length;
    if (!count) return;
    this.differenceIndex = ((this.differenceIndex ?? Math.min(0, -step)) + step + count) % count;
    this.differences[this.differenceIndex].forEach((node, index) => {
      if (!node.visibleChildren.length) node.visibleChildren = node.children;
      this.panes[index].viewer.revealNode(node, false);
    });
    setChildren(this.differenceLabel, `difference ${this.differenceIndex + 1} of ${formatCount(count)}`);
  }

  setCardField(name, isShown) {
    this.fields[name] = isShown;
    for (const { viewer } of this.allPanes.filter((pane) => pane.tree)) {
      viewer.render();
      viewer.refitView();
    }
  }
}
