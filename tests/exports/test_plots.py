import io
from xml.etree import ElementTree

import pytest

import etree

pyplot = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def wine():
    return etree.mine({"dataset": "wine"}, "class", search={"n_best": 2, "max_depth": 2})


def test_tree_plot_shows_users_text_as_typed():
    result = etree.mine({"x": ["$\\frac$", "b"] * 20, "y": ["A", "B"] * 20}, "y")
    axes = result[0].plot()
    axes.figure.savefig(io.BytesIO())
    assert "x = $\\frac$ → A" in [text.get_text() for text in axes.texts]


def test_tree_plot_fits_the_given_axes(wine):
    figure, axes = pyplot.subplots(figsize=(4, 3))
    assert wine[0].plot(axes) is axes
    figure.canvas.draw()
    assert max(text.get_window_extent().x1 for text in axes.texts) <= figure.bbox.x1


def test_size_plot_has_the_best_quality_of_each_size(wine):
    (line,) = wine.plot_sizes().lines
    assert line.get_xydata().tolist() == [[best.leaves, best.quality] for best in wine.overview.sizes]


def test_importance_plot_has_the_range_of_each_attribute(wine):
    axes = wine.plot_importance()
    names, segments = (
        (label.get_text() for label in axes.get_yticklabels()),
        axes.collections[0].get_segments(),
    )
    plotted = {name: segment[:, 0].tolist() for name, segment in zip(names, segments, strict=True)}
    assert plotted == {item.name: [item.min, item.max] for item in wine.importance_ranges().attributes}


def test_hypothesis_draws_itself_in_a_notebook(wine):
    assert len(ElementTree.fromstring(wine[0]._repr_svg_()).findall("{*}g")) == 2 * wine[0].leaves - 1
