// Saves the displayed tree as SVG or PNG, with a caption and a class legend.

const MAX_CANVAS_SIDE = 16000, MAX_CANVAS_PIXELS = 6e7; // Within the limits of all major browsers.
const CAPTION_HEIGHT = 52, MAX_LEGEND_CLASSES = 12, OBJECT_URL_TIMEOUT_MS = 60000;

/** Returns the source and the size of a standalone SVG image of `treeSvg`. */
function createImage(treeSvg, layout, caption, classLabels) {
  const width = Math.ceil(Math.max(layout.width, measureText(caption, BOLD_FONT) + 2 * CARD.margin));
  let x = CARD.margin, extraHeight = 0;
  const legend = classLabels.slice(0, MAX_LEGEND_CLASSES).map((label) => {
    const text = getShortClassLabel(label), itemWidth = measureText(text, REGULAR_FONT) + 30;
    if (x > CARD.margin && x + itemWidth > width) [x, extraHeight] = [CARD.margin, extraHeight + CARD.lineHeight];
    const left = x;
    x += itemWidth;
    return [drawClassShape(label, left + 5, 42 + extraHeight),
      createSvg("text", { x: left + CARD.shapeWidth, y: 46 + extraHeight, fill: TEXT_COLOR, ...REGULAR_FONT }, text)];
  });
  const headerHeight = CAPTION_HEIGHT + extraHeight, height = Math.ceil(layout.height + headerHeight);
  const image = createSvg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT_FAMILY },
    createSvg("rect", { width, height, fill: "#fff" }),
    createSvg("text", { x: CARD.margin, y: 26, fill: TEXT_COLOR, ...BOLD_FONT }, caption), legend,
    createSvg("g", { transform: `translate(0 ${headerHeight})` }, [...treeSvg.cloneNode(true).children]));
  // XML cannot represent U+FFFE and U+FFFF.
  const source = new XMLSerializer().serializeToString(image).replace(/[\ufffe\uffff]/g, "\ufffd");
  return { source, width, height };
}

const createSvgBlob = ({ source }) => new Blob([source], { type: "image/svg+xml" });

async function createPngBlob({ source, width, height }) {
  const image = createHtml("img", { src: `data:image/svg+xml,${encodeURIComponent(source)}` });
  await image.decode();
  const scale = Math.min(2, MAX_CANVAS_SIDE / Math.max(width, height), Math.sqrt(MAX_CANVAS_PIXELS / (width * height)));
  const canvas = createHtml("canvas", { width: Math.ceil(width * scale), height: Math.ceil(height * scale) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

function downloadBlob(blob, fileName) {
  const url = URL.createObjectURL(blob);
  createHtml("a", { href: url, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(url), OBJECT_URL_TIMEOUT_MS);
}
