"""A CASE expression that predicts the class, or a select list with further outputs."""

from collections import defaultdict
from collections.abc import Callable, Iterator

lazy from sqlglot import exp

from etree.errors import ETreeError
from etree.preprocessing.attribute import Attribute
from etree.results.hypotheses import Hypothesis
from etree.results.rules import Clause, merge_condition
from etree.results.search_result import SearchResult
from etree.tables.values import ColumnType
from etree.trees.tree import Node, Tree
from etree.views.exports._columns import InputColumn, validate_crisp
lazy from etree.views.exports._sql_dialects import Dialect, get_dialect
lazy from etree.views.exports._sql_predicates import PredicateBuilder

MAX_NESTING_DEPTH = 8  # SQLite before 3.46 has a parser stack of 100 entries.

type OutputGetter = Callable[[Node], str]


def render(
    hypothesis: Hypothesis,
    result: SearchResult,
    *,
    dialect: str | None = None,
    typed: bool = False,
    leaf_index: bool = False,
    probabilities: bool = False,
) -> str:
    tree = hypothesis.tree
    validate_crisp(tree, "SQL")
    sql_dialect = get_dialect(dialect, result.task.data.url if result.task.data else None)
    writer = CaseWriter(result, sql_dialect, typed)
    outputs = _list_outputs(tree, sql_dialect, leaf_index, probabilities)
    expressions = {name: writer.write_expression(tree, get_output) for name, get_output in outputs.items()}
    if len(expressions) == 1:
        text = expressions["predicted"]
    else:
        text = ",\n".join(
            f"{sql} AS {sql_dialect.quote_identifier(name)}" for name, sql in expressions.items()
        )
    if "\0" in text:
        raise ETreeError("SQL cannot express this tree: a name or a value holds the character NUL.")
    return f"/* {sql_dialect.title} */\n{text}"


def _list_outputs(
    tree: Tree, dialect: Dialect, leaf_index: bool, probabilities: bool
) -> dict[str, OutputGetter]:
    """Return, for each output column of `etree classify`, the function that gives a node's SQL literal."""
    classes = tree.classes

    def format_class(node: Node) -> str:
        value = (
            node.prediction
            if classes.kind in (ColumnType.NUMBER, ColumnType.BOOLEAN)
            else classes.get_label(node.predicted)
        )
        return dialect.generate(exp.convert(value))

    def create_probability_getter(code: int) -> OutputGetter:
        # An exponent makes the literal a double in MySQL and DuckDB.
        return lambda node: text if "e" in (text := repr(float(node.probabilities[code]))) else f"{text}e0"

    outputs: dict[str, OutputGetter] = {}
    if probabilities:
        outputs |= {
            f"probability_{classes.get_label(code)}": create_probability_getter(code)
            for code in range(len(classes))
        }
    if leaf_index:
        outputs["leaf"] = lambda node: str(node.index)
    return outputs | {"predicted": format_class}


class CaseWriter:
    """Writes a tree as nested CASE expressions. A row that matches no branch gets its node's output."""

    def __init__(self, result: SearchResult, dialect: Dialect, typed: bool) -> None:
        self._result, self._dialect, self._typed = result, dialect, typed
        self._builders: dict[Attribute, PredicateBuilder] = {}
        self._predicates: dict[tuple[Clause, ...], str] = {}

    def write_expression(self, tree: Tree, get_output: OutputGetter) -> str:
        """Return the expression, which is NULL for a row outside the row filters or with unreadable text."""
        row_filters = self._result.row_filters
        conditions = [self._get_predicate(Clause.from_row_filter(row_filter)) for row_filter in row_filters]
        attributes = [*(row_filter.attribute for row_filter in row_filters), *tree.used_attributes]
        columns = (
            []
            if self._typed
            else [InputColumn.from_attribute(attribute, self._result) for attribute in attributes]
        )
        guards = dict.fromkeys(
            self._dialect.build_is_unreadable(column) for column in columns if column.kind.is_quantity
        )
        if not guards and not conditions:
            return self._write_node(tree.root, get_output, "")
        branch = f"WHEN {' AND '.join(conditions)} THEN" if conditions else "ELSE"
        lines = [
            *(f"WHEN {guard} THEN NULL" for guard in guards),
            f"{branch} {self._write_node(tree.root, get_output, '  ')}",
        ]
        return "CASE\n  " + "\n  ".join(lines) + "\nEND"

    def _write_node(self, node: Node, get_output: OutputGetter, indent: str) -> str:
        default = get_output(node)
        if node.depth < MAX_NESTING_DEPTH:
            clauses_by_output = defaultdict(list)
            for child in node.children:
                assert child.condition
                clauses_by_output[self._write_node(child, get_output, f"{indent}  ")].append(
                    Clause.from_condition(child.condition)
                )
            cases = [
                (self._get_predicate(*clauses), output)
                for output, clauses in clauses_by_output.items()
                if output != default
            ]
        else:
            cases = list(self._flatten_subtree(node, get_output))
        lines = "".join(f"{indent}  WHEN {predicate} THEN {output}\n" for predicate, output in cases)
        return f"CASE\n{lines}{indent}  ELSE {default}\n{indent}END" if cases else default

    def _flatten_subtree(self, root: Node, get_output: OutputGetter) -> Iterator[tuple[str, str]]:
        """Return the predicate and the output of each node below `root`, descendants first."""
        cases = []
        stack: list[tuple[Node, dict[Attribute, Clause]]] = [(root, {})]
        while stack:
            node, clauses = stack.pop()
            for child in node.children:
                assert child.condition
                merged = merge_condition(clauses, child.condition)
                stack.append((child, merged))
                if (output := get_output(child)) != get_output(node):
                    cases.append((" AND ".join(map(self._get_predicate, merged.values())), output))
        return reversed(cases)

    def _get_predicate(self, *clauses: Clause) -> str:
        """Return the SQL for the disjunction of `clauses`, which share an attribute."""
        if clauses not in self._predicates:
            attribute = clauses[0].attribute
            if attribute not in self._builders:
                column = InputColumn.from_attribute(attribute, self._result, typed=self._typed)
                self._builders[attribute] = PredicateBuilder(column, self._dialect)
            self._predicates[clauses] = self._builders[attribute].build_predicate(list(clauses))
        return self._predicates[clauses]
