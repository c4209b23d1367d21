from etree.preprocessing.dataset import prepare_dataset
from etree.tables.loading import convert_frame
from etree.task import make_task


def prepare_columns(columns, keep_identifiers=False, **task):
    task = make_task({"target": "y", **task})
    return prepare_dataset(convert_frame(columns), task, keep_identifiers=keep_identifiers)


def fit_column(values, setting, classes=None, **task):
    """The attribute and the training codes of one column."""
    classes = classes or ["AB"[row % 2] for row in range(len(values))]
    dataset = prepare_columns({"x": values, "y": classes}, attributes={"x": setting}, **task)
    return dataset.attributes[0], dataset.codes[0].tolist()


def create_column(values):
    return convert_frame({"x": values, "row": list(range(len(values)))})["x"]


def get_labels(attribute):
    return [attribute.get_label(code) for code in range(attribute.size)]
