// The quantifiers, confusion matrices and rules of a tree.

const INITIAL_RULE_COUNT = 200, MAX_MATRIX_CLASSES = 30;

/** `cells` is indexed by true class and predicted class. */
function createMatrix(caption, classLabels, cells, isShaded = true) {
  if (!cells || classLabels.length > MAX_MATRIX_CLASSES) return createNote(`${caption}: too many classes to show.`);
  const rows = cells.map((row, trueClass) => [createClassTag(classLabels[trueClass]), ...row.map(formatCount)]);
  const table = setAttributes(createTable(caption, ["true ↓  predicted →", ...classLabels], rows), { class: "matrix" });
  if (!isShaded) return table;
  cells.forEach((row, trueClass) => row.forEach((count, predictedClass) => {
    const cell = table.tBodies[0].rows[trueClass].cells[predictedClass + 1], isCorrect = trueClass === predictedClass;
    cell.classList.toggle("correct", isCorrect);
    cell.style.background = `rgb(${isCorrect ? "31 79 168" : "168 67 0"} / ${(0.3 * count) / (sumValues(row) || 1)})`;
  }));
  return table;
}

function createFuzzyNote(tree) {
  return tree.attributes.some((name) => report.fuzzyAttributes.includes(name)) && createNote(
    "This tree is fuzzy: a row belongs partly to several leaves. Training figures are summed over the leaves, ",
    "like the score. Held-out figures are those of the blended prediction.",
    tree === report.trees[0] && report.blendedAccuracy !== null
      && ` On the training rows, that has accuracy ${formatMetric(report.blendedAccuracy)}.`);
}

function createConfusionDetails(tree) {
  const { forest, metrics, heldOut } = tree;
  return [createHtml("div", { class: "columns" },
    createMatrix(`Training ${getRowUnit()}s`, forest.classLabels, metrics.confusion),
    heldOut && createMatrix(`Held-out ${getRowUnit()}s`, heldOut.classes, heldOut.confusion),
    report.costs && createMatrix("Cost of a row", report.forest.classLabels, report.costs, false)), createFuzzyNote(tree)];
}

function createMeasuresTable(tree) {
  const { metrics, heldOut } = tree, baseline = tree.pair ? tree.pair.held_out_baseline : report.validation?.baseline;
  const createRow = (name, trainingText, formatHeldOut) => [name, trainingText, ...(heldOut ? [heldOut, baseline].map(formatHeldOut) : [])];
  const formatOptional = (value) => (value == null ? "–" : formatMetric(value));
  const quantifierNames = Object.keys(tree.quantifiers).filter((name) => getMeasureName(name) !== "accuracy");
  const probabilityMeasures = Object.entries({ auc: "AUC", brier: "brier", log_loss: "log loss", calibration_error: "calibration error" })
    .filter(([key]) => !(key in tree.quantifiers) && (tree[key] ?? heldOut?.[key]) != null);
  const rows = [
    createRow("score", formatMetric(tree.score), () => ""),
    createRow("accuracy", formatMetric(metrics.accuracy), ({ accuracy }) => formatMetric(accuracy)),
    ...quantifierNames.map((name) => createRow(getMeasureName(name), formatMetric(tree.quantifiers[name]),
      ({ quantifiers }) => (name in quantifiers ? formatMetric(quantifiers[name]) : "–"))),
    ...probabilityMeasures.map(([key, name]) => createRow(name, formatOptional(tree[key]), (values) => formatOptional(values[key]))),
    createRow(report.hasRowWeights ? "weighted errors" : "errors", formatCount(tree.errors), ({ errors }) => formatCount(errors)),
    createRow("rows", formatCount(tree.pair?.rows ?? report.rowCount), ({ rows: rowCount }) => formatCount(rowCount)),
  ];
  return createTable("The whole tree", ["measure", "training", ...(heldOut ? ["held-out", "held-out baseline"] : [])], rows);
}

function createLimitsTable({ heldOut }) {
  const rows = Object.entries(heldOut?.limits ?? {}).map(([name, { value, low, high, min, max, holds }]) => [
    [getMeasureName(name), min !== null && ` ≥ ${formatCount(min)}`, max !== null && ` ≤ ${formatCount(max)}`],
    formatMetric(value), low === null ? "–" : `${formatMetric(low)} to ${formatMetric(high)}`, holds ? "✓ holds" : "✗ fails"]);
  return rows.length > 0 && createTable("Limits on the held-out rows, with counts scaled to them", ["limit", "value", "95% interval", ""], rows);
}

function createCalibrationTable({ heldOut, forest }) {
  const subject = forest.positiveClass === null ? "the predicted class" : forest.classLabels[forest.positiveClass];
  return heldOut?.calibration && createTable(`Held-out calibration of ${subject}`, ["mean probability", "observed", `${getRowUnit()}s`],
    heldOut.calibration.map((bin) => [formatPercent(bin.predicted), formatPercent(bin.observed), formatCount(bin.rows)]), "");
}

function createQuantifierDetails(tree) {
  const classRows = tree.metrics.byClass?.map((values, index) => [createClassTag(tree.forest.classLabels[index]), ...values.map(formatMetric)]);
  const measureNames = report.classMeasures.map((name) => (name === "f_measure" ? "F-measure" : name.replaceAll("_", " ")));
  return [createHtml("div", { class: "columns" }, createMeasuresTable(tree), createLimitsTable(tree),
    classRows && createTable(`Each class, on the training ${getRowUnit()}s`, ["class", ...measureNames], classRows),
    createCalibrationTable(tree)), createFuzzyNote(tree)];
}

/** `cells` has the counts a, b, c and d. */
function createFourFoldTable(caption, label, { a, b, c, d }) {
  const createRow = (name, positiveCount, negativeCount) => [name, ...[positiveCount, negativeCount, positiveCount + negativeCount].map(formatCount)];
  return createTable(caption, ["", label, `not ${label}`, "all"],
    [createRow("antecedent", a, b), createRow("not antecedent", c, d), createRow("all", a + c, b + d)]);
}

/** Shows the tree as a GUHA hypothesis about `quality.class`. */
function createHypothesisDetails(tree) {
  const { forest, antecedent, fourFoldTable } = tree, label = forest.classLabels[forest.positiveClass];
  if (!fourFoldTable) return createNote("These rows do not have the class.");
  const rules = antecedent?.map((clauses, index) =>
    createParagraph(index > 0 && createHtml("span", { class: "operator" }, "or "), clauses.length ? joinClauses(clauses) : "always"));
  return createHtml("div", { class: "columns" },
    createHtml("div", { class: "wide antecedent" }, createHtml("h3", {}, `${report.target} is `, createClassTag(label), " if"),
      !rules ? createNote("The report holds antecedents only for the first trees. See Rules.") : rules.length ? rules : createNote("No leaf predicts it.")),
    createFourFoldTable(`Four-fold table of the training ${getRowUnit()}s`, label, fourFoldTable),
    createLimitsTable(tree), createMeasuresTable(tree));
}

/** Lists a rule for each of `leaves`. `onSelect` gets the leaf of a clicked rule. */
function createRulesTable(caption, leaves, root, onSelect) {
  const container = createHtml("div", { class: "rules" });
  const hasHeldOut = leaves.some((leaf) => leaf.heldOut);
  const formatHeldOut = ({ heldOut: { test_rows: rowCount, test_rates: rates }, predictedClass }) =>
    [formatCount(rowCount), rowCount ? formatPercent(rates[predictedClass]) : "–"];
  const createRow = (leaf) => [
    createLink(createPremise(leaf), () => onSelect(leaf), { title: "Show this leaf" }), createClassTag(leaf.label), formatCount(leaf.rowCount),
    formatPercent(leaf.counts[leaf.predictedClass] / root.rowCount), formatPercent(leaf.counts[leaf.predictedClass] / leaf.rowCount),
    ...(hasHeldOut ? formatHeldOut(leaf) : [])];
  const headings = ["if", `then ${report.target} is`, `training ${getRowUnit()}s`, "support", "confidence",
    ...(hasHeldOut ? [`held-out ${getRowUnit()}s`, "held-out confidence"] : [])];
  const renderRules = (ruleCount) => setChildren(container, createTable(caption, headings, leaves.slice(0, ruleCount).map(createRow), "tt"),
    ruleCount < leaves.length && createButton(`Show all ${formatCount(leaves.length)}`, () => renderRules(Infinity)));
  return renderRules(INITIAL_RULE_COUNT);
}

/** With `otherNodes`, the nodes of the compared tree, lists the differing rules and then the shared ones. */
function createRuleDetails({ forest: { rowFilter }, leafCount }, nodes, otherNodes, onSelect) {
  const createSection = (caption, leaves) => createRulesTable(caption, leaves, nodes[0], onSelect);
  if (!otherNodes) {
    const scope = rowFilter ? ` for the rows where ${rowFilter}` : "";
    return createSection(`${formatQuantity(leafCount, "rule")}${scope}`, getLeaves(nodes));
  }
  const { uniqueLeaves, sharedLeaves } = partitionRules(nodes, otherNodes);
  return [createSection(`${formatQuantity(uniqueLeaves.length, "rule")} only in this tree`, uniqueLeaves),
    createSection(`${formatQuantity(sharedLeaves.length, "rule")} in both trees`, sharedLeaves)];
}
