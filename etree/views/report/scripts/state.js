// The view state, which the URL fragment stores so that reload, Back and links work.

const EMPTY_FILTERS = { root: [], with: [], without: [], leaves: "", search: "" };
const DEFAULT_STATE = { page: "", tree: "", compare: "", details: "", sort: "", ...EMPTY_FILTERS };
// A notebook's frame has the URL about:srcdoc, which cannot hold a fragment.
const HAS_HISTORY = location.protocol !== "about:";

class ViewState {
  /** `onChange` gets the values after each change, including navigation in the browser's history. */
  constructor(onChange) {
    this.onChange = onChange;
    addEventListener("popstate", () => this.readUrl());
  }

  readUrl() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    this.values = Object.fromEntries(Object.entries(DEFAULT_STATE).map(([key, defaultValue]) =>
      [key, Array.isArray(defaultValue) ? parameters.getAll(key) : parameters.get(key) ?? defaultValue]));
    this.onChange(this.values);
  }

  /** Applies `changes`. Consecutive changes with the same `mergeKey`, such as keystrokes, share one history entry. */
  updateValues(changes, mergeKey = null) {
    this.values = { ...this.values, ...changes };
    this.onChange(this.values);
    const entries = Object.entries(this.values).filter(([key, value]) => value !== DEFAULT_STATE[key]);
    const fragment = String(new URLSearchParams(entries.flatMap(([key, value]) => [value].flat().map((item) => [key, item]))));
    if (!HAS_HISTORY || fragment === location.hash.slice(1)) return;
    history[mergeKey && mergeKey === history.state ? "replaceState" : "pushState"](mergeKey, "", `#${fragment}`);
  }
}
