// One tree with its heading, toolbar and details.

const DETAILS_SIZES = ["closed", "normal", "large"];

class TreePane {
  /** `fields` selects the text of the cards. */
  constructor(fields, state) {
    const viewer = (this.viewer = new TreeViewer(fields, () => this.tab === "Node" && this.renderDetails()));
    const selectTab = (name) => {
      if (this.details.dataset.size === "closed") this.resizeDetails(1);
      state.updateValues({ details: name }, "details");
    };
    viewer.element.addEventListener("click", (event) => event.target.closest(".node") && this.tab !== "Node" && selectTab("Node"));
    this.heading = createHtml("div", { class: "heading" });
    this.legend = createHtml("div", { class: "class-legend" });
    this.tabNames = [report.forest.positiveClass != null && "Hypothesis", "Node", "Quantifiers", "Confusion", "Rules"].filter(Boolean);
    this.tabList = new TabList("Details", this.tabNames, selectTab);
    this.details = createHtml("div", { class: "details", role: "tabpanel", tabindex: 0, "data-size": "normal" });
    const createGroup = (...buttons) => createHtml("div", { class: "button-group" }, buttons);
    const createResizeButton = (text, label, step) => createLink(text, () => this.resizeDetails(step), { "aria-label": label, title: label });
    this.element = createHtml("section", { class: "pane" },
      createHtml("div", { class: "pane-header" }, this.heading,
        createToolbar("Tree", "tools",
          createGroup(
            createButton("−", () => viewer.zoomBy(1 / ZOOM.step), { "aria-label": "Zoom out" }), viewer.zoomLabel,
            createButton("+", () => viewer.zoomBy(ZOOM.step), { "aria-label": "Zoom in" }), createButton("Fit", () => viewer.fitView())),
          createGroup(createButton("Unfold all", () => viewer.unfoldAll()), createButton("Fold", () => viewer.resetFolding())),
          createGroup(["SVG", "PNG"].map((format) => createButton(format, () => this.saveImage(format), { title: `Save the picture as ${format}` }))),
          this.legend)),
      viewer.element,
      createHtml("div", { class: "details-bar" }, this.tabList.element,
        createResizeButton("▲", "Enlarge the details", 1), createResizeButton("▼", "Shrink the details", -1)),
      this.details);
  }

  resizeDetails(step) {
    const { dataset } = this.details;
    dataset.size = DETAILS_SIZES[DETAILS_SIZES.indexOf(dataset.size) + step] ?? dataset.size;
  }

  showTree(tree) {
    if (tree === this.tree) return;
    Object.assign(this, { tree, nodes: buildNodes(tree) });
    const { classLabels, rowFilter } = tree.forest;
    const createStatistic = (value, name, className) =>
      createHtml("div", { class: className }, createHtml("dt", {}, name), createHtml("dd", {}, value));
    setChildren(this.heading,
      createHtml("h2", {}, tree.name, rowFilter && createHtml("small", {}, `where ${rowFilter}`)),
      createHtml("dl", {},
        createStatistic(formatMetric(tree.score), "score"),
        createStatistic(formatMetric(tree.trainingQuality), `training ${getMeasureName()}`),
        !Number.isNaN(tree.heldOutQuality) && createStatistic(formatMetric(tree.heldOutQuality), `held-out ${getMeasureName()}`, "held-out"),
        createStatistic(formatCount(tree.leafCount), "leaves"), createStatistic(formatCount(tree.depth), "depth"),
        tree.equivalentCountText && setAttributes(createStatistic(tree.equivalentCountText, "equivalent trees"),
          { title: "Trees of this size that predict the same for every training row" }),
        tree.heldOut?.limits_hold != null && createStatistic(tree.heldOut.limits_hold ? "hold" : "fail", "held-out limits", "held-out")));
    setChildren(this.legend, classLabels.slice(0, MAX_LEGEND_CLASSES).map((label) => createClassTag(label, getShortClassLabel(label))),
      classLabels.length > MAX_LEGEND_CLASSES && "…");
    this.element.setAttribute("aria-label", tree.name);
    this.viewer.showNodes(this.nodes, classLabels);
  }

  /** `otherNodes` are the nodes of the compared tree, if there is one. */
  showDetails(tab, otherNodes) {
    Object.assign(this, { tab: this.tabNames.includes(tab) ? tab : this.tabNames[0], otherNodes });
    this.tabList.markSelected(this.tab);
    this.renderDetails();
  }

  renderDetails() {
    const { tree, nodes, otherNodes, viewer } = this;
    setChildren(this.details, {
      Hypothesis: () => createHypothesisDetails(tree),
      Node: () => createNodeDetails(tree, viewer.selectedNode),
      Quantifiers: () => createQuantifierDetails(tree),
      Confusion: () => createConfusionDetails(tree),
      Rules: () => createRuleDetails(tree, nodes, otherNodes, (leaf) => viewer.revealNode(leaf)),
    }[this.tab]());
    this.details.setAttribute("aria-label", this.tab);
    this.details.scrollTop = 0;
  }

  findMatches(search) {
    const matchingNodes = findMatchingNodes(this.tree.forest, search);
    return this.nodes.filter((node) => matchingNodes.has(node.nodeIndex));
  }

  async saveImage(format) {
    const { tree, viewer } = this, scope = tree.forest.rowFilter && ` where ${tree.forest.rowFilter}`;
    const quality = `training ${getMeasureName()} ${formatMetric(tree.trainingQuality)}`;
    const caption = `${tree.name} for ${report.target}${scope}: ${formatLeafCount(tree.leafCount)}, ${quality}`;
    const image = createImage(viewer.svg, viewer.layout, caption, tree.forest.classLabels);
    const fileName = `${tree.name.replaceAll(",", "").replaceAll(" ", "-")}.${format}`.toLowerCase();
    downloadBlob(format === "SVG" ? createSvgBlob(image) : await createPngBlob(image), fileName);
  }
}
