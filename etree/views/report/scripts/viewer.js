// The interactive tree: zooming, panning, folding and keyboard navigation.

const ZOOM = { min: 0.01, max: 3, step: 1.25, minReadable: 0.85, maxFitted: 1.2 };
const MAX_CLICK_DISTANCE = 6; // Pixels; a longer drag is no click.

class TreeViewer {
  /** `fields` selects the text of the cards. `onSelect` gets each node that becomes selected. */
  constructor(fields, onSelect) {
    Object.assign(this, { fields, onSelect, markers: {}, scale: 1 });
    this.zoomLabel = createHtml("span", { class: "zoom-level" });
    this.element = createHtml("div", {
      class: "canvas", tabindex: -1,
      onclick: (event) => this.handleClick(event),
      onkeydown: (event) => this.handleKey(event),
      onpointerdown: () => (this.dragDistance = 0),
      onpointermove: (event) => this.handleDrag(event),
    });
    this.element.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    new ResizeObserver(() => this.handleResize()).observe(this.element, { box: "border-box" });
  }

  isNarrow() {
    return this.element.offsetWidth < OUTLINE.maxPaneWidth;
  }

  handleResize() {
    if (!this.layout || !this.element.offsetWidth) return;
    if (this.layout.isOutline !== this.isNarrow()) this.render();
    this.refitView();
  }

  showNodes(nodes, classLabels) {
    Object.assign(this, { nodes, classLabels, selectedNode: nodes[0], markers: {} });
    this.resetFolding();
  }

  /** `markers` maps a badge text to the set of nodes that get it. */
  setMarkers(markers) {
    const hasNodes = (nodeSets) => Object.values(nodeSets).some((nodes) => nodes.size);
    const needsRender = hasNodes(markers) || hasNodes(this.markers);
    this.markers = markers;
    if (needsRender) this.render();
  }

  /** `anchorNode` keeps its position on screen. */
  render(anchorNode) {
    const hadFocus = this.element.contains(document.activeElement), { scrollLeft, scrollTop } = this.element;
    const oldBounds = anchorNode && this.findCard(anchorNode).element.getBoundingClientRect();
    this.layout = computeLayout(this.nodes[0], this.fields, this.isNarrow());
    this.svg = drawTree(this.layout, this.classLabels, this.markers);
    setChildren(this.element, this.svg);
    this.applyScale();
    this.element.scrollTo(scrollLeft, scrollTop);
    if (anchorNode) {
      const newBounds = this.findCard(anchorNode).element.getBoundingClientRect();
      this.element.scrollBy(newBounds.x - oldBounds.x, newBounds.y - oldBounds.y);
    }
    while (!this.findCard(this.selectedNode)) this.selectedNode = this.selectedNode.parent;
    this.selectCard(this.findCard(this.selectedNode), hadFocus);
  }

  findCard(node) {
    return this.layout.cards.find((card) => card.node === node);
  }

  selectCard(card, takesFocus) {
    for (const { element } of this.layout.cards) element.setAttribute("aria-selected", element === card.element);
    setTabStop(this.layout.cards.map(({ element }) => element), card.element);
    if (takesFocus) card.element.focus({ preventScroll: true });
    if (card.node) this.onSelect((this.selectedNode = card.node));
  }

  /** Unfolds the path to `node`, selects it and scrolls to it. */
  revealNode(node, takesFocus = true) {
    for (const step of getPath(node)) if (!step.parent.visibleChildren.includes(step)) step.parent.visibleChildren = step.parent.children;
    this.render();
    this.goToCard(this.findCard(node), takesFocus);
  }

  goToCard(card, takesFocus = true) {
    this.selectCard(card, takesFocus);
    card.element.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  toggleCard({ node, truncatedNode }) {
    const parent = truncatedNode ?? node;
    if (!parent.split) return;
    parent.visibleChildren = node?.visibleChildren.length ? [] : parent.children;
    Object.assign(this, { selectedNode: parent, minFitScale: null });
    this.render(parent);
    this.goToCard(this.findCard(parent), false);
  }

  resetFolding() {
    applyInitialFolding(this.nodes);
    this.render();
    this.fitView(ZOOM.minReadable);
  }

  unfoldAll() {
    for (const node of this.nodes) node.visibleChildren = node.children;
    this.render();
    this.fitView(ZOOM.minReadable);
  }

  applyScale() {
    const { width, height } = this.layout;
    Object.assign(this.svg.style, { width: `${width * this.scale}px`, height: `${height * this.scale}px` });
    setChildren(this.zoomLabel, `${Math.round(100 * this.scale)}%`);
  }

  /** Scales the tree to the pane, but not below `minScale`, and scrolls to the selected node. */
  fitView(minScale = ZOOM.min) {
    const { offsetWidth, offsetHeight } = this.element, { width, height } = this.layout;
    this.scale = Math.max(minScale, Math.min(ZOOM.maxFitted, (offsetWidth - 2) / width, (offsetHeight - 2) / height));
    this.minFitScale = minScale;
    this.applyScale();
    const card = this.findCard(this.selectedNode);
    this.element.scrollTo((card.x + card.width + CARD.margin) * this.scale - offsetWidth, (card.y + card.height / 2) * this.scale - offsetHeight * 0.6);
  }

  /** Repeats the last fit, unless the user has zoomed or folded since. */
  refitView() {
    if (this.minFitScale) this.fitView(this.minFitScale);
  }

  /** The point under `pointer`, or else the center, keeps its position on screen. */
  zoomBy(factor, pointer) {
    const viewport = this.element.getBoundingClientRect(), oldBounds = this.svg.getBoundingClientRect();
    const x = pointer?.clientX ?? viewport.x + viewport.width / 2, y = pointer?.clientY ?? viewport.y + viewport.height / 2;
    const scale = Math.max(ZOOM.min, Math.min(ZOOM.max, this.scale * factor)), ratio = scale / this.scale;
    Object.assign(this, { scale, minFitScale: null });
    this.applyScale();
    const newBounds = this.svg.getBoundingClientRect();
    this.element.scrollBy(newBounds.x + (x - oldBounds.x) * ratio - x, newBounds.y + (y - oldBounds.y) * ratio - y);
  }

  handleWheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoomBy(Math.exp(-Math.max(-25, Math.min(25, event.deltaY)) / 120), event);
  }

  handleDrag(event) {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    this.dragDistance += Math.abs(event.movementX) + Math.abs(event.movementY);
    this.element.scrollBy(-event.movementX, -event.movementY);
  }

  findTargetCard({ target }) {
    return this.layout.cards.find(({ element }) => element.contains(target));
  }

  handleClick(event) {
    const card = this.findTargetCard(event);
    if (!card || this.dragDistance > MAX_CLICK_DISTANCE) return;
    this.selectCard(card, true);
    if (card.truncatedNode || event.target.closest(".fold-button")) this.toggleCard(card);
  }

  handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { cards } = this.layout, card = this.findTargetCard(event) ?? this.findCard(this.selectedNode);
    const index = cards.indexOf(card), parent = card.truncatedNode ?? card.node.parent, isUnfolded = card.children.length > 0;
    const moveTo = (target) => target && this.goToCard(target), toggleFolding = () => this.toggleCard(card);
    const action = {
      ArrowDown: () => moveTo(cards[index + 1]),
      ArrowUp: () => moveTo(cards[index - 1]),
      ArrowRight: () => (isUnfolded ? moveTo(card.children[0]) : toggleFolding()),
      ArrowLeft: () => (isUnfolded ? toggleFolding() : moveTo(parent && this.findCard(parent))),
      Home: () => moveTo(cards[0]),
      End: () => moveTo(cards.at(-1)),
      Enter: toggleFolding,
      " ": toggleFolding,
      "+": () => this.zoomBy(ZOOM.step),
      "=": () => this.zoomBy(ZOOM.step),
      "-": () => this.zoomBy(1 / ZOOM.step),
      0: () => this.fitView(),
    }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }
}
