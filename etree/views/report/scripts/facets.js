// Tree counts by root and by attribute. Each entry is also a filter.

const FACET_PREFIXES = { root: "✓ ", with: "✓ ", without: "without " };

class Facet {
  /** A click moves an attribute name through the filters in `filterKeys`, and then out of them. */
  constructor(title, getNames, filterKeys, state, actions) {
    Object.assign(this, { getNames, filterKeys, state, actions });
    const groups = [...groupByKeys(report.trees, getNames)].sort((first, second) => second[1].length - first[1].length);
    this.buttonsByName = new Map(groups.map(([name]) => [name, createButton("", () => this.cycleFilter(name))]));
    this.element = createHtml("section", { class: "facet", "aria-label": title },
      createHtml("h2", {}, title), createToolbar(title, "entries", [...this.buttonsByName.values()]));
  }

  getFilterKey(name) {
    return this.filterKeys.find((key) => this.state.values[key].includes(name));
  }

  cycleFilter(name) {
    const nextKey = this.filterKeys[this.filterKeys.indexOf(this.getFilterKey(name)) + 1];
    // `search.root` takes one name, so a root replaces the previous one.
    const getOtherNames = (key) => (key === "root" ? [] : this.state.values[key].filter((other) => other !== name));
    this.actions.updateFilters(Object.fromEntries(this.filterKeys.map((key) => [key, getOtherNames(key).concat(key === nextKey ? name : [])])));
  }

  showTrees(trees) {
    const treesByName = groupByKeys(trees, this.getNames);
    for (const [name, button] of this.buttonsByName) {
      const treeCount = treesByName.get(name)?.length ?? 0, filterKey = this.getFilterKey(name);
      setAttributes(button, { "aria-pressed": Boolean(filterKey), title: `${name}: ${formatQuantity(treeCount, "tree")}` });
      setChildren(button,
        createHtml("span", { class: "name" }, FACET_PREFIXES[filterKey], report.listAttributeNames.get(name)),
        createMeter(treeCount / (trees.length || 1)),
        createHtml("span", { class: "count" }, formatCount(treeCount)));
    }
  }
}
