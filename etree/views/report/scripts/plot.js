// The scatter plot of quality against leaf count.

const PLOT_SIZE = { width: 440, height: 156, left: 46, right: 12, top: 10, bottom: 32 };
const DOT_PATH = "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0", CROSS_PATH = "m-3-3l6 6m0-6l-6 6";
const RING_PATH = "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0";
const MAX_POINTER_DISTANCE = 16;

/** Returns a linear scale that maps `values` to the pixels `start` to `end`, with up to `maxTickCount` round ticks. */
function createScale(values, start, end, minStep, maxTickCount) {
  let low = -findMaximum(values.map((value) => -value)), high = findMaximum(values);
  const margin = Math.max((high - low) * 0.06, high === low ? minStep || Math.abs(high) * 0.01 || 1 : minStep / 2);
  [low, high] = [low - margin, high + margin];
  const exactStep = (high - low) / maxTickCount, unit = 10 ** Math.floor(Math.log10(exactStep));
  const step = Math.max(minStep, unit * [1, 2, 5, 10].find((factor) => factor * unit >= exactStep * 0.999));
  const decimalCount = Math.max(0, -Math.floor(Math.log10(step) + 1e-9)), ticks = [];
  for (let index = 0; index <= maxTickCount; index++) {
    const value = (Math.ceil(low / step) + index) * step;
    if (value <= high) ticks.push([value, decimalCount > 5 || step > 1e5 ? value.toExponential(1) : value.toFixed(decimalCount)]);
  }
  return { ticks, toPixel: (value) => start + ((value - low) / (high - low)) * (end - start) };
}

/** Returns the grid for `points` of the form [leafCount, quality], and their projection to pixels. */
function createAxes(points, { width, height, left, right, top, bottom }) {
  const xScale = createScale(points.map((point) => point[0]), left, width - right, 1, 8);
  const yScale = createScale(points.map((point) => point[1]), height - bottom, top, 0, 6);
  const drawLabel = (text, x, y, anchor) => createSvg("text", { x, y, "text-anchor": anchor }, text);
  const grid = [
    yScale.ticks.map(([value, text]) => [
      createSvg("path", { class: "grid", d: `M${left} ${yScale.toPixel(value)}H${width - right}` }),
      drawLabel(text, left - 6, yScale.toPixel(value) + 4, "end")]),
    xScale.ticks.map(([value, text]) => drawLabel(text, xScale.toPixel(value), height - bottom + 15, "middle")),
    createSvg("path", { class: "axis", d: `M${left} ${height - bottom}H${width - right}` }),
    drawLabel("leaves", (left + width - right) / 2, height - 3, "middle"),
  ];
  const projectPoint = ([leafCount, quality]) => [+xScale.toPixel(leafCount).toFixed(1), +yScale.toPixel(quality).toFixed(1)];
  return { grid, projectPoint };
}

/** Joins all markers into one path, which renders faster than an element per marker. */
const formatMarkers = (positions, markerPath) => [...new Set(positions.map(([x, y]) => `M${x} ${y}${markerPath}`))].join("");
const isFinitePoint = (point) => Number.isFinite(point[1]);

class QualityPlot {
  /** `onSelect` gets the clicked tree, and whether Shift was held. */
  constructor(trees, onSelect) {
    const hasHeldOut = trees.some((tree) => tree.heldOut);
    this.markerOffset = hasHeldOut ? 0.1 : 0; // In leaves; keeps training and held-out markers from overlapping.
    const points = trees.flatMap((tree) => [[tree.leafCount, tree.trainingQuality], [tree.leafCount, tree.heldOutQuality]]).filter(isFinitePoint);
    this.axes = createAxes(points.length ? points : [[2, 0]], PLOT_SIZE);
    this.layers = Object.fromEntries(["excluded", "held-out", "unlisted", "training", "selected", "hovered"]
      .map((name) => [name, createSvg("path", { class: name })]));
    this.legend = [
      createHtml("span", { class: "training" }, "● training"),
      trees.some((tree) => !tree.isListed) && createHtml("span", { class: "training" }, "○ unlisted"),
      hasHeldOut && createHtml("span", { class: "held-out" }, "✕ held-out")];
    this.readout = createHtml("span", { class: "legend" }, this.legend);
    this.svg = createSvg("svg", {
      class: "plot", viewBox: `0 0 ${PLOT_SIZE.width} ${PLOT_SIZE.height}`, role: "img",
      "aria-label": `The ${getMeasureName()} of the trees against their leaves. The list has the same figures.`,
      onpointermove: (event) => this.markHovered(this.findNearestTree(event)),
      onpointerleave: () => this.markHovered(null),
      onclick: (event) => {
        const tree = this.findNearestTree(event);
        if (tree) onSelect(tree, event.shiftKey);
      },
    }, this.axes.grid, Object.values(this.layers));
    this.element = createHtml("section", { class: "chart" },
      createHtml("div", { class: "caption" }, createHtml("h2", {}, `${getMeasureName()} by size`), this.readout), this.svg);
    this.drawLayer("excluded", trees, DOT_PATH, ["trainingQuality"]);
  }

  getPositions(trees, qualityKeys = ["trainingQuality", "heldOutQuality"]) {
    const offsets = { trainingQuality: -this.markerOffset, heldOutQuality: this.markerOffset };
    const points = trees.flatMap((tree) => qualityKeys.map((key) => [tree.leafCount + offsets[key], tree[key]]));
    return points.filter(isFinitePoint).map(this.axes.projectPoint);
  }

  drawLayer(name, trees, markerPath, qualityKeys) {
    this.layers[name].setAttribute("d", formatMarkers(this.getPositions(trees, qualityKeys), markerPath));
  }

  showTrees(trees) {
    this.trees = trees;
    this.drawLayer("training", trees.filter((tree) => tree.isListed), DOT_PATH, ["trainingQuality"]);
    this.drawLayer("unlisted", trees.filter((tree) => !tree.isListed), DOT_PATH, ["trainingQuality"]);
    this.drawLayer("held-out", trees, CROSS_PATH, ["heldOutQuality"]);
  }

  markSelected(trees) {
    this.drawLayer("selected", trees.filter((tree) => !tree.pair), RING_PATH);
  }

  markHovered(tree) {
    this.drawLayer("hovered", tree ? [tree] : [], RING_PATH);
    setChildren(this.readout, tree ? `${tree.name}: ${formatMetric(tree.trainingQuality)} in training` : this.legend);
  }

  /** Returns the tree whose marker is nearest to the pointer; among equal distances, the first. */
  findNearestTree(event) {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    let nearestTree = null, minDistance = MAX_POINTER_DISTANCE;
    for (const tree of this.trees) {
      for (const [x, y] of this.getPositions([tree])) {
        const distance = Math.hypot(x - pointer.x, y - pointer.y);
        if (distance < minDistance) [nearestTree, minDistance] = [tree, distance];
      }
    }
    return nearestTree;
  }
}
