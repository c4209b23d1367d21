"""The settings that restore the defaults of 0.1.0, for tests whose expected results depend on them."""

RELEASED_SETTINGS = {
    "search.criterion": "chi2",
    "search.n_best": 3,
    "search.max_depth": 3,
    "search.min_frequency": "1%",
    "search.min_leaf": 1,
    "search.short_thresholds": False,
    "quality.leaf_penalty": 0.002,  # for a score from 0 to 1; it was 0 for any other
    "quality.smoothing": 0,
    "quality.labels": "majority",
    "output.distinct": "none",
    "attribute_defaults.text": "each",
}
RELEASED_ARGUMENTS = tuple(
    word for key, value in RELEASED_SETTINGS.items() for word in ("--set", f"{key}={value}")
)


def add_released_settings(task):
    """Return the `task` dict with RELEASED_SETTINGS for the keys that it does not set."""
    task = dict(task)
    for dotted_key, value in RELEASED_SETTINGS.items():
        section_name, key = dotted_key.split(".")
        task[section_name] = {key: value} | task.get(section_name, {})
    return task
