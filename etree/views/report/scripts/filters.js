// Selecting among the embedded trees, and deciding whether that answers a filter for the whole set.

function normalizeSearchText(text) {
  const operators = { ">=": "≥", "<=": "≤", "!=": "≠" };
  return text.toLowerCase().replace(/[<>!]=/g, (operator) => operators[operator]).replace(/\s+/g, "");
}

const parseSearchTerms = (search) => search.split(/\sand\s/i).map(normalizeSearchText).filter(Boolean);

/** Returns the indices of the topmost nodes of `forest` whose path contains every term of `search`. */
function findMatchingNodes(forest, search) {
  if (forest.lastSearch === search) return forest.matchingNodes;
  const terms = parseSearchTerms(search), matchingNodes = new Set(), missingTermsByNode = [terms];
  // A split is serialized after the split that leads to its node.
  for (const { nodeIndex, childIndices } of terms.length ? forest.splits : []) {
    for (const childIndex of childIndices) {
      const node = forest.nodes[childIndex], parentTerms = missingTermsByNode[nodeIndex];
      node.searchText ??= [`${node.attribute} ${node.predicate}`, node.clause].map(normalizeSearchText).join("\n");
      missingTermsByNode[childIndex] = parentTerms.filter((term) => !node.searchText.includes(term));
      if (parentTerms.length && !missingTermsByNode[childIndex].length) matchingNodes.add(childIndex);
    }
  }
  Object.assign(forest, { lastSearch: search, matchingNodes });
  return matchingNodes;
}

function containsMatch({ forest, splitIndices }, search) {
  const matchingNodes = findMatchingNodes(forest, search);
  return splitIndices.some((index) => forest.splits[index].childIndices.some((childIndex) => matchingNodes.has(childIndex)));
}

/** Returns the maximum leaf count, or Infinity if `filters.leaves` is no positive number. */
const getMaxLeafCount = (filters) => (Number(filters.leaves) >= 1 ? Math.floor(filters.leaves) : Infinity);
const hasSearchTerms = (filters) => parseSearchTerms(filters.search).length > 0;
const hasActiveFilters = (filters) => getQuerySettings(filters).length > 0 || hasSearchTerms(filters);

function filterTrees(filters) {
  const maxLeafCount = getMaxLeafCount(filters), isSearching = hasSearchTerms(filters);
  return report.trees.filter((tree) =>
    tree.leafCount <= maxLeafCount
    && (!filters.root.length || filters.root.includes(tree.root))
    && filters.with.every((name) => tree.attributes.includes(name))
    && !filters.without.some((name) => tree.attributes.includes(name))
    && (!isSearching || containsMatch(tree, filters.search)));
}

/** Returns whether the embedded trees are proven to include the best sound tree that passes `filters`. */
function coversWholeSet(filters) {
  const maxLeafCount = getMaxLeafCount(filters);
  if (hasSearchTerms(filters) || filters.root.length + filters.with.length + filters.without.length > 1) return false;
  const { overview } = report;
  if (filters.root.length) return Boolean(overview?.roots_complete) && maxLeafCount === Infinity;
  // The leaf limits strictly inside a gap are unanswered.
  const isOutsideGap = ([low, high] = [1, Infinity]) => maxLeafCount <= low || (high < Infinity && maxLeafCount >= high);
  if (filters.with.length) return isOutsideGap(report.gapsWith.get(filters.with[0]));
  if (filters.without.length) return isOutsideGap(report.gapsWithout.get(filters.without[0]));
  return isOutsideGap(report.sizeGap) || (Boolean(overview?.sizes_complete) && maxLeafCount <= overview.most_leaves);
}

/** Returns the task settings of `etree query` as [key, value] pairs. They replace those of the task, so they repeat them. */
function getQuerySettings(filters) {
  return [
    getMaxLeafCount(filters) < Infinity && ["max_leaves", getMaxLeafCount(filters)],
    filters.root.length && ["root", filters.root[0]],
    filters.with.length && ["require", [...report.taskFilters.with, ...filters.with]],
    filters.without.length && ["forbid", [...report.taskFilters.without, ...filters.without]],
  ].filter(Boolean);
}

/** Returns the POSIX shell command that applies `filters` to the whole set. */
function formatQueryCommand(filters) {
  const quoteArgument = (text) => (/^[\w.=]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  const options = getQuerySettings(filters).map(([key, value]) => `--set ${quoteArgument(`search.${key}=${JSON.stringify(value)}`)}`);
  return ["etree query RESULT", ...options].join(" ");
}
