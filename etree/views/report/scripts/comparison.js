// The differences between two trees.

const MAX_REFERENCE_OFFSET = 50;

const getPathKey = (node) => JSON.stringify(getPath(node).map((step) => step.condition));
const getRuleKey = (clauses, label) => JSON.stringify([clauses.toSorted(), label]);
const getLeafRuleKey = (leaf) => getRuleKey(getClauses(leaf), leaf.label);
const getDecisionKey = (node) => JSON.stringify(node.split ? node.children.map((child) => child.condition) : node.label);

/** Returns [node, otherNode] for each path that both trees have, but split or label differently, in preorder. */
function findDifferences(nodes, otherNodes) {
  const otherNodesByPath = new Map(otherNodes.map((node) => [getPathKey(node), node]));
  return nodes.map((node) => [node, otherNodesByPath.get(getPathKey(node))])
    .filter(([node, otherNode]) => otherNode && getDecisionKey(node) !== getDecisionKey(otherNode));
}

/** Returns the leaves of `nodes` whose rule `otherNodes` lacks, and those whose rule it has in any clause order. */
function partitionRules(nodes, otherNodes) {
  const otherKeys = new Set(getLeaves(otherNodes).map(getLeafRuleKey)), leaves = getLeaves(nodes);
  return {
    uniqueLeaves: leaves.filter((leaf) => !otherKeys.has(getLeafRuleKey(leaf))),
    sharedLeaves: leaves.filter((leaf) => otherKeys.has(getLeafRuleKey(leaf))),
  };
}

/** Returns the leaves by descending row count. */
const getLeaves = (nodes) => nodes.filter((node) => !node.split).sort((first, second) => second.rowCount - first.rowCount);

function formatSplit({ split, children }) {
  const name = report.listAttributeNames.get(split.attribute);
  return children.length > 2 ? name : `${name} ${children[0].predicate}`;
}

/** Returns the better-ranked listed tree that shares the most splits with `tree`, among the first and the preceding ones. */
function findReferenceTree(tree) {
  if (!tree.isListed) return report.trees[0];
  const splitIndices = new Set(tree.splitIndices);
  const measureDistance = (other) => other.splitIndices.length - 2 * other.splitIndices.filter((index) => splitIndices.has(index)).length;
  return report.trees.slice(Math.max(0, tree.index - MAX_REFERENCE_OFFSET), tree.index)
    .reduce((nearest, other) => (measureDistance(other) < measureDistance(nearest) ? other : nearest), report.trees[0]);
}

/** Returns one line with the changes of `tree` from a better tree with its root, or else with its splits in preorder. */
function describeChanges(tree) {
  const joinTexts = (texts) => [...groupByKeys(texts, (text) => [text])]
    .map(([text, { length }]) => (length > 1 ? `${text} (${length}×)` : text)).join(" · ");
  const nodes = buildNodes(tree), referenceTree = findReferenceTree(tree), differences = findDifferences(nodes, buildNodes(referenceTree));
  if (!differences.length || differences[0][0] === nodes[0]) return joinTexts(nodes.filter((node) => node.split).map(formatSplit));
  const changes = joinTexts(differences.map(([node, referenceNode]) => {
    if (node.split) return `with ${formatSplit(node)}${referenceNode.split ? ` instead of ${formatSplit(referenceNode)}` : ""}`;
    return referenceNode.split ? `without ${formatSplit(referenceNode)}` : `with ${node.condition} → ${node.label}`;
  }));
  const [[firstNode]] = differences;
  return `#${referenceTree.id} ${changes}${differences.length > 1 ? "" : `, where ${formatCondition(firstNode)}`}`;
}
