// The details of one node, with its candidate splits.

const MAX_NODE_CLASSES = 12;

const joinClauses = (clauses) =>
  clauses.map((clause, index) => [index > 0 && createHtml("span", { class: "operator" }, " and "), createHtml("bdi", {}, clause)]);
const createPremise = (node) => (node.parent ? joinClauses(getClauses(node)) : node.condition);

/** Draws a mosaic plot: a column per branch, as wide as its rows, and divided among the classes. */
function drawMosaic(branchCounts, classLabels) {
  const width = 130, height = 16, total = sumValues(branchCounts.map(sumValues)), gap = Math.min(2, 24 / branchCounts.length);
  let x = 0;
  const columns = branchCounts.map((counts) => {
    const left = x, columnWidth = ((width - gap * (branchCounts.length - 1)) * sumValues(counts)) / total;
    x += columnWidth + gap;
    return createSvg("g", { transform: `translate(${left} ${height}) rotate(-90)` }, drawClassBar(counts, classLabels, 0, 0, height, columnWidth));
  });
  return createSvg("svg", { width, height, "aria-hidden": true }, columns);
}

const formatCandidate = ({ attribute, predicates }) =>
  (predicates.length > 2 ? `${attribute} (${formatCount(predicates.length)} branches)` : `${attribute} ${predicates[0]}`);

/** Returns the index of the node of `forest` that has the path of `node`, or undefined. */
function findNodeIndex(forest, node) {
  if (!node.parent) return 0;
  const parentIndex = findNodeIndex(forest, node.parent);
  return forest.splits.filter((split) => split.nodeIndex === parentIndex && split.attribute === node.attribute)
    .flatMap((split) => split.childIndices).find((index) => forest.nodes[index].predicate === node.predicate);
}

/** Returns the listed `candidates` of `node`, among them its own split, which is the only one with `isChosen`. */
function markChosenSplit(candidates, node) {
  if (!node.split) return candidates;
  const { attribute, value } = node.split, predicates = node.children.map((child) => child.predicate);
  const listedSplit = candidates.find((candidate) => candidate.attribute === attribute && String(candidate.predicates) === String(predicates));
  if (listedSplit) return candidates.map((candidate) => ({ ...candidate, isChosen: candidate === listedSplit }));
  return [...candidates, { attribute, value, predicates, branchCounts: node.children.map((child) => child.counts), isChosen: true }];
}

/** Returns a button that toggles the candidate's table of branches under its row. */
function createCandidateButton(candidate, classLabels) {
  const classIndices = [...classLabels.keys()].filter((index) => candidate.branchCounts.some((counts) => counts[index] > 0));
  const expandedRow = createHtml("tr", { class: "expanded" });
  const button = createLink(formatCandidate(candidate), () => {
    button.setAttribute("aria-expanded", !expandedRow.isConnected);
    if (expandedRow.isConnected) return expandedRow.remove();
    const rows = candidate.branchCounts.map((counts, branchIndex) =>
      [candidate.predicates[branchIndex], ...classIndices.map((index) => formatCount(counts[index]))]);
    const table = createTable(null, [candidate.attribute, ...classIndices.map((index) => createClassTag(classLabels[index]))], rows);
    return button.closest("tr").after(setChildren(expandedRow, createHtml("td", { colspan: 5 }, table)));
  }, { class: candidate.isChosen ? "link chosen" : "link", "aria-expanded": false, title: "Show the rows of each branch" });
  return button;
}

function createCandidatesTable(tree, node) {
  // An unlisted tree may have no candidates of its own, but shares nodes with the listed trees.
  const usesListedNode = node.candidateCount === null && !tree.pair, forest = usesListedNode ? report.forest : tree.forest;
  const { candidateCount = null, candidateListIndex } = usesListedNode ? forest.nodes[findNodeIndex(forest, node)] ?? {} : node;
  if (candidateCount === null) return createNote("The report does not hold this node's candidate splits.");
  if (!candidateCount) return null;
  const candidates = markChosenSplit(forest.candidateLists[candidateListIndex], node), showsGain = report.criterion !== "gain";
  const rows = candidates.map((candidate) => [
    createCandidateButton(candidate, forest.classLabels), drawMosaic(candidate.branchCounts, forest.classLabels),
    formatMetric(candidate.value), ...(showsGain ? ["gain" in candidate ? formatMetric(candidate.gain) : "–"] : []),
    candidate.isChosen ? createHtml("span", { class: "chosen" }, "✓ chosen") : candidate.status]);
  const caption = `Candidate splits${report.hasClassWeights ? ", scored with class weights" : ""}`;
  const headings = ["split", "branches", report.criterion, ...(showsGain ? ["gain"] : []), "status"];
  const omittedCount = candidateCount - forest.candidateLists[candidateListIndex].length;
  return [createTable(caption, headings, rows, showsGain ? "ttnnt" : "ttnt"),
    omittedCount > 0 && createNote(`… and ${formatCount(omittedCount)} weaker ones`)];
}

function createNodeDetails(tree, node) {
  const { classLabels } = tree.forest;
  const presentClasses = [...node.counts.keys()].filter((index) => node.counts[index] > 0 || node.heldOut?.test_rates[index] > 0 || index === node.predictedClass);
  const listedClasses = presentClasses.toSorted((first, second) => node.counts[second] - node.counts[first])
    .slice(0, MAX_NODE_CLASSES).sort((first, second) => first - second);
  const { heldOut, thresholdRange } = node, formatRate = (rate) => (rate === null ? "–" : formatPercent(rate));
  const rows = listedClasses.map((index) => [
    createClassTag(classLabels[index]), formatCount(node.counts[index]), formatPercent(node.probabilities[index]),
    ...(heldOut ? [formatRate(heldOut.test_rates[index])] : [])]);
  const headings = ["class", `training ${getRowUnit()}s`, report.hasClassWeights ? "weighted probability" : "probability",
    ...(heldOut ? [`of ${formatCount(heldOut.test_rows)} held out`] : [])];
  const omittedCount = presentClasses.length - listedClasses.length;
  return createHtml("div", { class: "columns" },
    createHtml("div", { class: "narrow" },
      createHtml("h3", {}, createPremise(node)),
      createParagraph("Predicts ", createClassTag(node.label), report.costs ? ", its cheapest class." : "."),
      createTable(null, headings, rows),
      omittedCount > 0 && createNote(`… and ${formatCount(omittedCount)} rarer classes`)),
    createHtml("div", { class: "wide" }, createCandidatesTable(tree, node),
      thresholdRange && createParagraph(`The tree stays sound with any threshold above ${thresholdRange[0]} and up to ${thresholdRange[1]}.`),
      createNote(node.split ? node.split.reason : `A leaf: ${node.leafReason}.`)));
}
