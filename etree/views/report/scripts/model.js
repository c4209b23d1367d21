// The payload and its trees. Every score comes from Python.

const MAX_NAME_LENGTH = 48, MAX_LIST_NAME_LENGTH = 24, SCORE_TOLERANCE = 1e-12;

let report;

async function decodePayload(base64Text) {
  const bytes = Uint8Array.from(atob(base64Text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** Sets `report` to the payload, with linked trees and the lookup tables for names and classes. */
function initializeReport(payload) {
  report = payload;
  report.listedTrees = report.forest.trees.map((tree) =>
    linkTree(tree, report.forest, { id: String(tree.rank), name: `Tree ${formatCount(tree.rank)}`, isListed: true }));
  report.pairTrees = report.pairForests.map((forest, index) => {
    const pair = report.conditions.pairs[index];
    return linkTree(forest.trees[0], forest, { id: `pair-${pair.rank}`, name: `Pair ${formatCount(pair.rank)}`, pair });
  });
  report.trees = [...report.listedTrees, ...linkUnlistedTrees()];
  report.trees.forEach((tree, index) => (tree.index = index));
  report.treesById = new Map([...report.trees, ...report.pairTrees].map((tree) => [tree.id, tree]));

  report.gapsWith = new Map(report.gapsWith);
  report.gapsWithout = new Map(report.gapsWithout);

  const classLabels = report.forest.classLabels;
  report.classIndices = new Map(classLabels.map((label, index) => [label, index]));
  report.shortClassLabels = abbreviateNames(classLabels, MAX_NAME_LENGTH);
  report.shortAttributeNames = abbreviateNames(report.attributes, MAX_NAME_LENGTH);
  report.listAttributeNames = abbreviateNames(report.attributes, MAX_LIST_NAME_LENGTH);
}

function linkTree(tree, forest, properties) {
  Object.assign(tree, properties, { forest, root: tree.attributes[0], metrics: forest.classMetrics[tree.metricsIndex] });
  tree.score = parseNumber(tree.score);
  tree.trainingQuality = parseNumber(tree.quantifiers[report.rankBy]);
  tree.heldOutQuality = parseNumber(tree.heldOut?.quantifiers[report.rankBy]);
  return tree;
}

/** Returns the best trees of the whole set that are not listed, without duplicates, by descending score. */
function linkUnlistedTrees() {
  const getSignature = (tree) =>
    (tree.signature ??= JSON.stringify(buildNodes(tree).map((node) => [node.depth, node.condition, node.label])));
  const getKey = (tree) => `${tree.leafCount} ${formatMetric(tree.score)}`;
  const treesByKey = groupByKeys(report.listedTrees, (tree) => [getKey(tree)]), trees = [];
  for (const forest of report.unlistedForests) {
    for (const tree of forest.trees.map((record) => linkTree(record, forest, {}))) {
      const similarTrees = treesByKey.get(getKey(tree)) ?? [];
      const duplicate = similarTrees.find((other) => getSignature(other) === getSignature(tree));
      if (duplicate && !duplicate.heldOut) Object.assign(duplicate, { heldOut: tree.heldOut, heldOutQuality: tree.heldOutQuality });
      if (duplicate) continue;
      treesByKey.set(getKey(tree), [...similarTrees, tree]);
      trees.push(tree);
    }
  }
  return trees.sort(compareTrees).map((tree, index) =>
    Object.assign(tree, { id: `U${index + 1}`, name: `Unlisted tree U${index + 1}` }));
}

/** Orders by descending score, then by ascending leaf count. */
const compareTrees = (first, second) =>
  (Math.abs(first.score - second.score) > SCORE_TOLERANCE ? second.score - first.score : first.leafCount - second.leafCount);
const findBestTree = (trees, predicate = () => true) => trees.toSorted(compareTrees).find(predicate);

const getRowUnit = () => (report.hasRowWeights ? "weighted row" : "row");
const getShortAttributeName = (name) => report.shortAttributeNames.get(name) ?? name;
const getShortClassLabel = (label) => report.shortClassLabels.get(label) ?? label;

const getMeasureName = (name = report.rankBy) =>
  (report.measureLabels[name] ?? name).replace(/^F-measure \((.*)\)$/, "$1").replaceAll("_", " ");

/** Returns the nodes of `tree` in preorder, each linked to its parent and children. */
function buildNodes({ forest, splitIndices, relabeledNodes, thresholdRanges, heldOut }) {
  const splitsByNode = new Map(splitIndices.map((index) => [forest.splits[index].nodeIndex, forest.splits[index]]));
  const nodes = [];
  const visitNode = (nodeIndex, parent) => {
    const record = forest.nodes[nodeIndex], split = splitsByNode.get(nodeIndex);
    const node = { ...record, nodeIndex, parent, split, depth: parent ? parent.depth + 1 : 0, rowCount: sumValues(record.counts) };
    node.thresholdRange = thresholdRanges?.[nodes.length];
    nodes.push(node);
    node.condition = parent ? `${node.attribute} ${node.predicate}` : forest.rowFilter ? `Rows where ${forest.rowFilter}` : "All rows";
    node.predictedClass = relabeledNodes[nodeIndex] ?? record.predictedClass;
    node.label = forest.classLabels[node.predictedClass];
    node.children = split ? split.childIndices.map((childIndex) => visitNode(childIndex, node)) : [];
    node.leafCount = split ? sumValues(node.children.map((child) => child.leafCount)) : 1;
    return node;
  };
  visitNode(0, null);
  for (const leafMetrics of heldOut?.leaves ?? []) nodes[leafMetrics.node].heldOut = leafMetrics;
  return nodes;
}

/** Returns the nodes from the root's child down to `node`. */
const getPath = (node) => (node.parent ? [...getPath(node.parent), node] : []);

/** A node's clause merges all conditions of its path on its attribute, so the last one of each attribute applies. */
const getClauses = (node) => [...new Map(getPath(node).map((step) => [step.attribute, step.clause])).values()];

// Color and shape depend on the label, because a pair's rows may lack some classes.

const CLASS_SHAPES = [
  "M-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0", "M-4-4h8v8h-8z", "M0-5l5 9h-10z", "M0-5.5l5.5 5.5-5.5 5.5-5.5-5.5z",
  "M0 5l5-9h-10z", "M-1.7-5h3.4v3.3h3.3v3.4h-3.3v3.3h-3.4v-3.3h-3.3v-3.4h3.3z", "M-4-5l9 5-9 5z",
];
const getClassColor = (label) => report.classColors[report.classIndices.get(label)] ?? MUTED_COLOR;

function drawClassShape(label, x, y) {
  const shape = CLASS_SHAPES[(report.classIndices.get(label) ?? 0) % CLASS_SHAPES.length];
  return createSvg("path", { class: "class-shape", d: shape, fill: getClassColor(label), transform: `translate(${x} ${y})` });
}

const createClassTag = (label, text = label) => createHtml("span", { class: "class-tag" },
  createSvg("svg", { viewBox: "0 0 12 12", "aria-hidden": true }, drawClassShape(label, 6, 6)), text);
