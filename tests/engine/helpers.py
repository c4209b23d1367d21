"""Mining from plain mappings, for the engine's tests."""

from etree.mining.single_search import search_dataset
from etree.preprocessing.dataset import prepare_dataset
from etree.tables.loading import convert_frame
from etree.task import make_task, with_settings


def prepare_case(columns, mapping, **settings):
    task = with_settings(
        make_task(mapping), {key.replace("__", "."): value for key, value in settings.items()}
    )
    return prepare_dataset(convert_frame(columns), task), task


def mine_case(columns, mapping, **settings):
    """Search `columns`. The keyword `search__threads=1` is the setting search.threads."""
    return search_dataset(*prepare_case(columns, mapping, **settings))


def get_outline(tree):
    return [(node.depth, str(node.condition), node.is_leaf) for node in tree.nodes()]


def get_answer(result):
    """Return the parts of `result` that must not depend on threads, row order or bounds."""
    trees = [
        (repr(round(hypothesis.score, 10)), get_outline(hypothesis.tree)) for hypothesis in result.hypotheses
    ]
    return result.trees, result.verifications, result.sound, trees
