// The entry point: the header, and navigation between the pages.

function renderHeader() {
  const { rowCount, treeCountText, soundCountText, listedCount, listedTrees, validation } = report;
  const embeddedCount = listedTrees.length < listedCount ? `the first ${formatCount(listedTrees.length)} of ` : "";
  const formatPower = (text, noun) => text && [text.split("^").map((part, index) => (index ? createHtml("sup", {}, part) : part)), noun];
  const statistics = [
    formatQuantity(rowCount, "training row"),
    report.testSetText && `${formatCount(validation.baseline.rows)} held out`,
    formatPower(treeCountText, treeCountText === "1" ? " tree" : " trees"), formatPower(soundCountText, " sound"),
    `${embeddedCount}${formatCount(listedCount)} listed`,
  ].filter(Boolean);
  document.title = `ETree: ${report.target}`;
  setChildren(document.getElementById("title"), "Trees for ", createHtml("bdi", {}, report.target));
  setChildren(document.getElementById("subtitle"), statistics.map((statistic, index) => [index > 0 && " · ", statistic]));
  setChildren(document.getElementById("warnings"), report.warnings.map((text) => createHtml("p", { role: "note" }, text)));
}

function renderSkipLinks(state, treesPage) {
  const createSkipLink = (text, moveFocus) => createButton(text, () => {
    if (treesPage.element.hidden) state.updateValues({ page: "Trees" });
    moveFocus();
  });
  setChildren(document.getElementById("skip-links"),
    treesPage.sidebar && createSkipLink("Go to the list", () => treesPage.focusList()),
    createSkipLink("Go to the tree", () => treesPage.focusTree()));
}

async function main() {
  initializeReport(await decodePayload(document.getElementById("payload").textContent));
  renderHeader();
  const state = new ViewState(renderState), treesPage = report.treesById.size ? new TreesPage(state) : null;
  // A page is built when it is first shown.
  const pageFactories = new Map([
    treesPage && ["Trees", () => treesPage.element],
    treesPage && (report.overview || report.summary) && ["Sound set", () => createSoundSetPage(treesPage)],
    report.conditions && ["Conditions", () => createConditionsPage(treesPage)],
    ["Run", createRunPage],
  ].filter(Boolean));
  const pageNames = [...pageFactories.keys()], pagesByName = new Map();
  const tabList = new TabList("Pages", pageNames, (name) => state.updateValues({ page: name }));

  function renderState(values) {
    const currentName = pageFactories.has(values.page) ? values.page : report.pairTrees.length ? "Conditions" : pageNames[0];
    for (const name of [pageNames[0], currentName]) {
      if (pagesByName.has(name)) continue;
      pagesByName.set(name, setAttributes(pageFactories.get(name)(), { role: "tabpanel", "aria-label": name }));
      document.getElementById("main").append(pagesByName.get(name));
    }
    for (const [name, page] of pagesByName) page.hidden = name !== currentName;
    tabList.markSelected(currentName);
    treesPage?.render(values);
  }

  state.readUrl();
  if (treesPage) renderSkipLinks(state, treesPage);
  setChildren(document.getElementById("pages"), tabList.element);
}

main();
