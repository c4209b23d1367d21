"""Tasks with the results of an independent implementation, and the tables that need no download."""

import json
from pathlib import Path

import polars as pl
from sklearn.datasets import load_iris

TIC_TAC_TOE_LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def load_cases(*file_stems):
    """Return case name → case, with the keys `task` and `expect`."""
    paths = (Path(__file__).with_name(f"{stem}.json") for stem in file_stems)
    return {case["name"]: case for path in paths for case in json.loads(path.read_text())}


def locate_table(task, request):
    """Return `task` with an absolute `data.path`. Skips the test if the table needs ETREE_DATA."""
    data = task["data"] if isinstance(task["data"], dict) else {"path": task["data"]}
    if build_table := TABLE_BUILDERS.get(data["path"]):
        path = request.getfixturevalue("tmp_path") / Path(data["path"]).name
        build_table().write_csv(path)
    else:
        path = request.getfixturevalue("data_directory") / data["path"]
    return task | {"data": data | {"path": str(path)}}


def build_weather():
    """Quinlan's 14 days (Induction of Decision Trees, 1986)."""
    initials = {
        "outlook": ("ssorrrossrsoor", ["sunny", "overcast", "rainy"]),
        "temperature": ("hhhmcccmcmmmhm", ["hot", "mild", "cool"]),
        "humidity": ("hhhhnnnhnnnhnh", ["high", "normal"]),
        "windy": ("ftfffttfffttft", ["false", "true"]),
        "play": ("nnyyynynyyyyyn", ["no", "yes"]),
    }
    return pl.DataFrame(
        {
            name: [next(value for value in values if value[0] == letter) for letter in letters]
            for name, (letters, values) in initials.items()
        }
    )


def build_iris():
    """Fisher's irises, with the two rows in which the UCI file differs from scikit-learn's."""
    iris = load_iris()
    iris.data[[34, 37]] = [4.9, 3.1, 1.5, 0.1]
    table = pl.DataFrame(iris.data, ["sepallength", "sepalwidth", "petallength", "petalwidth"])
    return table.with_columns(pl.Series("class", iris.target_names[iris.target]))


def build_tic_tac_toe():
    """All 958 final boards of games in which x starts. The class is positive where x wins."""

    def has_won(board, player):
        return any(all(board[index] == player for index in line) for line in TIC_TAC_TOE_LINES)

    final_boards, boards = set(), {"b" * 9}
    for player in "xoxoxoxox":
        boards = {successor for board in boards for successor in _iterate_moves(board, player)}
        final_boards |= {board for board in boards if has_won(board, player) or "b" not in board}
        boards -= final_boards
    names = [f"{y}-{x}-square" for y in ("top", "middle", "bottom") for x in ("left", "middle", "right")]
    rows = [(*board, "positive" if has_won(board, "x") else "negative") for board in sorted(final_boards)]
    return pl.DataFrame(rows, [*names, "Class"], orient="row")


def _iterate_moves(board, player):
    return (board[:index] + player + board[index + 1 :] for index in range(9) if board[index] == "b")


TABLE_BUILDERS = {
    "classic/weather.nominal.csv": build_weather,
    "classic/iris.csv": build_iris,
    "classic/tic-tac-toe.csv": build_tic_tac_toe,
}
