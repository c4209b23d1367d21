// The Sound set, Conditions and Run pages.

const WIDE_PLOT_SIZE = { ...PLOT_SIZE, width: 560, height: 230 };
const INCOMPLETE_TEXT = "These are the best found, and better ones may exist.";

const createPanel = (title, ...content) => createHtml("section", { class: "panel" }, createHtml("h2", {}, title), content);
const createPanelPage = (...panels) => createHtml("div", { class: "panels" }, panels);
const createShare = (fraction) => createHtml("span", { class: "share" }, createMeter(fraction), formatPercent(fraction));

/** Returns `content` as a link to the best tree that passes `filters` and `predicate`, or as text if the report has none. */
function createTreeLink(content, treesPage, filters, predicate) {
  const tree = findBestTree(filterTrees({ ...EMPTY_FILTERS, ...filters }), predicate);
  return tree ? createLink(content, () => treesPage.selectFilteredTree(filters, tree), { title: `Show ${tree.name}` }) : content;
}

function createSizesPanel({ sizes, sizes_complete: isComplete }, treesPage) {
  const points = sizes.map((best) => [best.leaves, parseNumber(best.quality)]).filter(isFinitePoint);
  if (!points.length) return null;
  const { grid, projectPoint } = createAxes(points, WIDE_PLOT_SIZE);
  const rows = sizes.map((best) => [
    createTreeLink(formatLeafCount(best.leaves), treesPage, { leaves: String(best.leaves) }, (tree) => tree.leafCount === best.leaves),
    formatMetric(best.quality), formatMetric(best.score), best.attributes.join(", ")]);
  return createPanel(`Best training ${getMeasureName()} at each size`,
    !isComplete && createNote(INCOMPLETE_TEXT),
    createSvg("svg", { class: "plot", viewBox: `0 0 ${WIDE_PLOT_SIZE.width} ${WIDE_PLOT_SIZE.height}`, role: "img", "aria-label": "A plot of the table below" },
      grid, createSvg("path", { class: "line", d: `M${points.map(projectPoint).join("L")}` }),
      createSvg("path", { class: "training", d: formatMarkers(points.map(projectPoint), DOT_PATH) })),
    createHtml("div", { class: "scroller" }, createTable(null, ["size", getMeasureName(), "score", "attributes"], rows, "tnnt")));
}

function createRootsPanel({ roots, roots_complete: isComplete }, treesPage) {
  const rows = roots.map((best) => [
    createTreeLink(best.root, treesPage, { root: [best.root] }),
    formatMetric(best.score), formatMetric(best.quality), formatCount(best.leaves), best.attributes.slice(1).join(", ")]);
  return roots.length > 0 && createPanel("Best tree for each root",
    !isComplete && createNote(INCOMPLETE_TEXT),
    createTable(null, ["root", "score", `training ${getMeasureName()}`, "leaves", "other attributes"], rows, "tnnnt"));
}

const describeSample = (summary) =>
  (summary.sample_is_whole ? "" : `From a uniform sample of ${formatQuantity(summary.sample_size, "tree")}.`);

function createScoresPanel(summary) {
  const { basis, histogram } = summary, maxShare = findMaximum(histogram.map((bin) => bin.share));
  const bars = histogram.map((bin) => {
    const text = `${formatMetric(bin.low)} to ${formatMetric(bin.high)}: ${formatQuantity(bin.trees, "tree")}`;
    return createHtml("span", { title: text, role: "img", "aria-label": text },
      createHtml("span", { style: { height: bin.trees ? `max(2px, ${(100 * bin.share) / maxShare}%)` : 0 } }));
  });
  return createPanel("Scores of the good trees", createNote(`The good trees are ${basis.description}.`),
    bars.length > 0 && [createHtml("div", { class: "histogram" }, bars),
      createHtml("div", { class: "axis-labels" },
        [formatMetric(histogram[0].low), "training score", formatMetric(histogram.at(-1).high)].map((text) => createHtml("span", {}, text)))],
    summary.rows_compared > 0 && createParagraph(`They differ on ${formatPercent(summary.disputed_rows)} of ${formatQuantity(summary.rows_compared, "training row")}. `,
      `On an average row, ${formatPercent(summary.mean_disagreement)} of the trees differ from their majority. `, describeSample(summary)));
}

function createAttributesPanel(summary, treesPage) {
  const rows = summary.attributes.map(({ name, share, root_share: rootShare, best_without: scoreWithout }) => [
    createTreeLink(name, treesPage, { with: [name] }), createShare(share), createShare(rootShare),
    scoreWithout === null ? "none" : createTreeLink(formatMetric(scoreWithout), treesPage, { without: [name] },
      (tree) => formatMetric(tree.score) === formatMetric(scoreWithout))]);
  return createPanel("Attributes in the good trees",
    !summary.shares_exact && createNote("The shares are estimated from a sample."),
    !summary.best_without_exact && createNote("The scores are the best found."),
    createTable(null, ["attribute", "anywhere", "at the root", "best score without"], rows, "tttn"));
}

function createRecurringRulesPanel(summary, treesPage) {
  const rows = summary.rules.map((rule) => [
    createTreeLink(joinClauses(rule.conditions), treesPage, { search: rule.conditions.join(" and ") }, (tree) => containsRule(tree, rule)),
    createClassTag(rule.prediction), createShare(rule.share), formatCount(rule.rows), formatPercent(rule.confidence)]);
  return createPanel("Rules that recur", !summary.sample_is_whole && createNote(describeSample(summary)),
    createTable(null, ["if", "then", "in trees", `training ${getRowUnit()}s`, "confidence"], rows, "ttt"));
}

function containsRule(tree, { conditions, prediction }) {
  const ruleKey = getRuleKey(conditions, prediction);
  return getLeaves(buildNodes(tree)).some((leaf) => getLeafRuleKey(leaf) === ruleKey);
}

function createSoundSetPage(treesPage) {
  const { overview, summary } = report;
  return createPanelPage(
    overview && [createRootsPanel(overview, treesPage), createSizesPanel(overview, treesPage)],
    summary && [createScoresPanel(summary), createAttributesPanel(summary, treesPage), createRecurringRulesPanel(summary, treesPage)]);
}

function createConditionsPage(treesPage) {
  const { pairs, whole: wholeTable, mined: minedCount, conditions: conditionCount } = report.conditions, hasHeldOut = Boolean(report.testSetText);
  const formatQuality = (metrics) => (metrics ? formatMetric(metrics.quantifiers[report.rankBy] ?? metrics.accuracy) : "–");
  const createRow = (pair, tree) => [
    tree ? createLink(tree.name, () => treesPage.selectTree(tree)) : "", pair.condition,
    formatCount(pair.rows), formatCount(pair.leaves), formatMetric(pair.gain), formatMetric(pair.score), formatMetric(pair.baseline),
    ...(hasHeldOut ? [formatCount(pair.held_out?.rows ?? 0), formatQuality(pair.held_out), formatQuality(pair.held_out_baseline)] : [])];
  const measureName = report.rankBy in (report.validation?.baseline.quantifiers ?? {}) ? getMeasureName() : "accuracy";
  const headings = ["tree", "condition", "training rows", "leaves", "gain", "training score", "training baseline",
    ...(hasHeldOut ? ["held-out rows", `held-out ${measureName}`, "held-out baseline"] : [])];
  const rows = [...report.pairTrees.map((tree) => createRow(tree.pair, tree)), ...(wholeTable ? [createRow(wholeTable, report.trees[0])] : [])];
  return createPanelPage(createPanel("The best tree of each part",
    createNote(`Mined the parts of ${formatCount(minedCount)} of ${formatQuantity(conditionCount, "condition")}. `,
      "A pair's gain is its score less that of predicting one class for the whole part."),
    createTable(null, headings, rows, "tt"),
    pairs.length > report.pairTrees.length && createNote(`… and ${formatCount(pairs.length - report.pairTrees.length)} more`)));
}

function createFoldsPanel({ folds, planned: foldCount, measures, baseline, leaves }) {
  const names = Object.keys(measures).filter((name) => name === "accuracy" || getMeasureName(name) !== "accuracy");
  const formatMeasure = (metrics, name) => (metrics ? formatMetric(metrics.quantifiers[name] ?? metrics[name]) : "–");
  const rows = folds.map((fold) => [
    `${fold.fold}${fold.condition ? `, where ${fold.condition}` : ""}${fold.complete ? "" : " (incomplete)"}`,
    formatCount(fold.tree?.rows ?? 0), formatCount(fold.leaves),
    ...names.flatMap((name) => [formatMeasure(fold.tree, name), formatMeasure(fold.baseline, name)])]);
  const createStatisticRow = (statistic) => [statistic, "", leaves[statistic] === null ? "–" : formatCount(leaves[statistic]),
    ...names.flatMap((name) => [formatMetric(measures[name][statistic]), formatMetric(baseline[name]?.[statistic])])];
  return createPanel(`Cross-validation in ${foldCount} folds`,
    createNote("Each fold tests the first tree mined on the others. These figures describe that procedure, and none of the listed trees."),
    createTable(null, ["fold", "held-out rows", "leaves", ...names.flatMap((name) => [`held-out ${getMeasureName(name)}`, "baseline"])],
      [...rows, createStatisticRow("mean"), createStatisticRow("deviation")]));
}

function createValidationPanel({ validation, crossValidation, testSetText }) {
  if (validation?.folds || crossValidation) return createFoldsPanel(crossValidation ?? validation);
  const texts = testSetText
    ? [`Tested on ${testSetText}, which play no part in the ranking. The baseline has accuracy ${formatMetric(validation.baseline.accuracy)} there.`,
      "If you pick a tree by its held-out figure, that figure becomes optimistic too."]
    : ["All figures are of the training rows, so they are optimistic. Add validation to the task to measure the trees on other rows."];
  return createPanel("Validation", texts.map((text) => createParagraph(text)));
}

function createRunPage() {
  const { settings, baselineText, notices } = report;
  return createPanelPage(
    createPanel("The search",
      createHtml("dl", { class: "settings" }, settings.map(([name, text]) => [createHtml("dt", {}, name), createHtml("dd", {}, text)])),
      createParagraph(baselineText)),
    createValidationPanel(report),
    notices.length > 0 && createPanel("Notices", notices.map((text) => createParagraph(text))));
}
