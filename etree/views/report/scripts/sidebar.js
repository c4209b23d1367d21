// The sidebar that finds trees: plot, facets, filter inputs and list.

const SMALL_SCREEN_QUERY = "(max-height: 760px), (max-width: 860px)";

class Sidebar {
  /** `actions` has the `selectTree`, `updateFilters`, `focusTree` and `showNextMatch` methods of the page. */
  constructor(state, actions) {
    Object.assign(this, { state, actions });
    this.plot = new QualityPlot(report.trees, (tree, isCompared) => actions.selectTree(tree, isCompared));
    this.list = new TreeList(state, actions);
    this.rootFacet = new Facet("Root", (tree) => [tree.root], ["root"], state, actions);
    this.usageFacet = new Facet("Uses", (tree) => tree.attributes, ["with", "without"], state, actions);
    const createFilterInput = (key, attributes) =>
      createHtml("input", { ...attributes, oninput: ({ target }) => actions.updateFilters({ [key]: target.value }, key) });
    this.searchInput = createFilterInput("search", {
      type: "search", placeholder: "Node or rule", "aria-label": "Find a node or rule",
      title: "Conditions joined by “and”. Enter goes to the next match.",
      onkeydown: (event) => event.key === "Enter" && actions.showNextMatch(),
    });
    this.leavesInput = createFilterInput("leaves", { type: "number", min: 1, placeholder: "any" });
    this.rankInput = createHtml("input", { type: "number", min: 1, onchange: () => this.selectRank(), oninput: () => this.rankInput.setCustomValidity("") });
    this.status = createHtml("div", { class: "status", role: "status" });
    const createSection = (title, content) => createHtml("details", { open: matchMedia(SMALL_SCREEN_QUERY).matches ? null : "" },
      createHtml("summary", {}, title), content);
    this.element = createHtml("aside", { class: "sidebar", "aria-label": "Listed trees" },
      createSection("Plot", this.plot.element),
      createSection("Filter by attribute", createHtml("div", { class: "facets" }, this.rootFacet.element, this.usageFacet.element)),
      createHtml("div", { class: "filters" }, this.searchInput,
        createHtml("label", {}, "Leaves ≤", this.leavesInput), createHtml("label", {}, "Rank", this.rankInput)),
      this.status, this.list.element);
  }

  selectRank() {
    const { value } = this.rankInput, tree = report.treesById.get(String(Number(value)));
    if (tree) return this.actions.selectTree(tree);
    if (!value) return;
    this.rankInput.setCustomValidity(`This report has no rank ${value}. Its last rank is ${report.listedTrees.at(-1).rank}.`);
    this.rankInput.reportValidity();
  }

  render(values, selectedTrees) {
    const listKey = JSON.stringify([values.sort, Object.keys(EMPTY_FILTERS).map((key) => values[key])]);
    if (listKey !== this.listKey) this.applyFilters(values);
    if (selectedTrees.some((tree, index) => tree !== this.list.selectedTrees[index]) || selectedTrees.length !== this.list.selectedTrees.length) {
      this.plot.markSelected(selectedTrees);
      this.list.markSelected(selectedTrees);
      this.rankInput.value = selectedTrees.at(-1).isListed ? selectedTrees.at(-1).rank : "";
    }
    this.listKey = listKey;
  }

  applyFilters(filters) {
    for (const [input, value] of [[this.searchInput, filters.search], [this.leavesInput, Number.isFinite(Number(filters.leaves)) ? filters.leaves : ""]]) {
      if (input.value !== value) input.value = value; // Assigning an equal value would move the caret.
    }
    const trees = filterTrees(filters);
    this.rootFacet.showTrees(filters.root.length ? filterTrees({ ...filters, root: [] }) : trees);
    for (const view of [this.usageFacet, this.plot, this.list]) view.showTrees(trees);
    setChildren(this.status, hasActiveFilters(filters) && this.describeFilters(filters, trees));
  }

  /** States what passes the filters, and whether that holds for the whole set or only for the embedded trees. */
  describeFilters(filters, trees) {
    const bestTree = findBestTree(trees), isWholeSet = coversWholeSet(filters);
    const attributeFilters = [["root", "root"], ["with", "with"], ["without", "without"]]
      .flatMap(([key, prefix]) => filters[key].map((name) => `${prefix} ${getShortAttributeName(name)}`));
    const bestLink = bestTree && [createLink(bestTree.name, () => this.actions.selectTree(bestTree)), `, score ${formatMetric(bestTree.score)}`,
      bestTree.heldOut && `, held-out ${formatMetric(bestTree.heldOutQuality)}`];
    return [
      createParagraph(createHtml("span", { class: "count" }, `${formatCount(trees.length)} of ${formatQuantity(report.trees.length, "tree")}`),
        attributeFilters.map((text) => ` · ${text}`), " · ", createLink("Clear", () => this.state.updateValues(EMPTY_FILTERS))),
      isWholeSet
        ? createParagraph(bestTree ? ["Best of the whole set: ", bestLink] : "No sound tree passes these filters.")
        : createHtml("p", { class: "partial" }, "These filters cover only the listed trees.", bestTree && [" Best of them: ", bestLink]),
      createNote(hasSearchTerms(filters) ? "List more trees to search: " : isWholeSet ? "Rank all that pass: " : "Search the whole set: ",
        createHtml("code", {}, formatQueryCommand(filters), hasSearchTerms(filters) && " --set output.top=10000 -o MORE.etree")),
    ];
  }
}
