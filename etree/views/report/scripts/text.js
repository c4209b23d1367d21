// Fitting text into a width without making different names look equal.

const FONT_FAMILY = '-apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, "Noto Sans", "Liberation Sans", sans-serif';
const BOLD_FONT = { "font-size": 13, "font-weight": 600 }, REGULAR_FONT = { "font-size": 12, "font-weight": 400 };
const TOKEN_PATTERN = /[\p{L}\p{M}\p{N}]{1,16}[^\p{L}\p{M}\p{N}]{0,3}|./gsu;

const measuringContext = document.createElement("canvas").getContext("2d");

function measureText(text, font) {
  measuringContext.font = `${font["font-weight"]} ${font["font-size"]}px ${FONT_FAMILY}`;
  return measuringContext.measureText(text).width;
}

const splitTokens = (text) => text.match(TOKEN_PATTERN) ?? [];

/** Splits `text` into lines of at most `maxWidth` pixels: at spaces, or inside a word that is wider than that. */
function wrapText(text, font, maxWidth) {
  const fitsWidth = (line) => measureText(line.trimEnd(), font) <= maxWidth;
  if (fitsWidth(text)) return [text];
  const lines = [""];
  for (const piece of text.split(/(?<= )/).flatMap((word) => (fitsWidth(word) ? word : splitTokens(word)))) {
    if (lines.at(-1) && !fitsWidth(lines.at(-1) + piece)) lines.push(piece);
    else lines[lines.length - 1] += piece;
  }
  return lines;
}

/**
 * Returns a Map from each name to a text of about `maxLength` characters.
 * The names form a trie of tokens. A name keeps its first token and each token at which the trie branches, so
 * abbreviations differ where the names do. Further tokens fill the remaining length.
 */
function abbreviateNames(names, maxLength) {
  const trie = new Map();
  for (const name of names) {
    splitTokens(name).reduce((level, token) => level.get(token) ?? level.set(token, new Map()).get(token), trie).set(null, null);
  }
  const abbreviateName = (name) => {
    const tokens = splitTokens(name);
    let level = trie;
    const isKept = tokens.map((token, index) => {
      const isBranch = level.size > 1;
      level = level.get(token);
      return isBranch || index === 0;
    });
    let remainingLength = maxLength - sumValues(tokens.map((token, index) => (isKept[index] ? token.length : 0)));
    // Prefer the tokens after the last branch: they are the part that only this name has.
    const start = isKept.lastIndexOf(true);
    for (let offset = 1; offset < tokens.length && remainingLength > 0; offset++) {
      const index = (start + offset) % tokens.length;
      if (!isKept[index]) remainingLength -= tokens[index].length;
      isKept[index] ||= remainingLength >= 0;
    }
    return tokens.map((token, index) => (isKept[index] ? token : isKept[index - 1] ? "… " : "")).join("").trimEnd();
  };
  return new Map(names.map((name) => [name, name.length > maxLength ? abbreviateName(name) : name]));
}
