// Number formats, which match those of the terminal, and array utilities.

/** The payload encodes NaN as null, and infinity as "inf" or "-inf". */
const parseNumber = (value) =>
  (typeof value === "number" ? value : value == null ? NaN : Number(value.replace("inf", "Infinity")));
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const findMaximum = (values) => values.reduce((maximum, value) => Math.max(maximum, value), -Infinity);
const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

function formatMetric(encodedValue) {
  const value = parseNumber(encodedValue), magnitude = Math.abs(value);
  if (Number.isNaN(value)) return "undefined";
  if (magnitude === Infinity) return value > 0 ? "∞" : "−∞";
  return value === 0 || (magnitude >= 1e-3 && magnitude < 1e9) ? value.toFixed(4) : value.toExponential(2);
}

/** Formats a count or a sum of weights. */
function formatCount(value) {
  if (value >= 1e15) return value.toExponential(2);
  return value > 0 && value < 1 ? String(Number(value.toPrecision(3))) : COUNT_FORMAT.format(value);
}

/** Never rounds a fraction to 0% or 100%. */
function formatPercent(fraction) {
  if (fraction <= 0 || fraction >= 1 - 1e-12) return fraction <= 0 ? "0%" : "100%";
  return fraction < 0.001 ? "<0.1%" : `${(100 * Math.min(fraction, 0.999)).toFixed(1)}%`;
}

const formatQuantity = (count, singular, plural = `${singular}s`) => `${formatCount(count)} ${count === 1 ? singular : plural}`;
const formatLeafCount = (count) => formatQuantity(count, "leaf", "leaves");

/** Returns a Map from each key to its items. An item may have several keys. */
function groupByKeys(items, getKeys) {
  const groups = new Map();
  for (const item of items) {
    for (const key of getKeys(item)) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}
