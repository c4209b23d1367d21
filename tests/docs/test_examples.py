"""The manual's examples, run as they are written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import etree
from etree.cli import main
from etree.tables import readers

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def read_code_blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run_commands(text, capsys):
    for line in text.splitlines():
        command, _, redirected = line.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        if program == "etree":
            assert main(arguments) == 0, line
            printed = capsys.readouterr().out
            if redirected:
                Path(redirected.split()[0]).write_text(printed, encoding="utf-8")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tasks", tmp_path / "tasks")
    monkeypatch.chdir(tmp_path)


def test_tutorial(capsys):
    for language, text in read_code_blocks("docs/tutorial.md"):
        if language == "yaml":
            Path("task.yaml").write_text(text, encoding="utf-8")
        elif language == "python":
            exec(text, {})
        else:
            run_commands(text, capsys)
    rows = [line.split(",") for line in Path("predicted.csv").read_text().splitlines()[1:]]
    assert sum(row[-1] == row[-2] for row in rows) > 0.85 * len(rows)
    assert len(etree.mine("starter.yaml")) == 20


def test_readme(capsys):
    (_, first), *other_blocks = read_code_blocks("README.md")
    run_commands(first, capsys)
    exec(next(text for language, text in other_blocks if language == "python"), {})
    assert "accuracy" in capsys.readouterr().out


def test_plug_ins(capsys):
    (_, code), (_, command) = read_code_blocks("docs/python.md")[-2:]
    Path("own.py").write_text(code)
    for setting in ("search.criterion=smallest_branch", "quality.rank_by=net_gain"):
        run_commands(f"etree mine tasks/wine.yaml --plugin own.py --set {setting} > out.txt", capsys)
        assert setting.partition("=")[2] in Path("out.txt").read_text(encoding="utf-8")
    run_commands(f"{command.strip()} --set search.max_depth=2", capsys)


def test_a_reader_takes_one_file(monkeypatch):
    Path("jsonl.py").write_text(read_code_blocks("docs/data.md")[-1][1])
    monkeypatch.setattr(readers, "__path__", [*readers.__path__, str(Path.cwd())])
    Path("rows.jsonl").write_text('{"x": 1, "y": "a"}\n{"x": 2, "y": "b"}\n{"x": 3, "y": "b"}\n')
    result = etree.mine("rows.jsonl", target="y", search={"min_leaf": 1}, quality={"leaf_penalty": 0})
    assert (result[0].attributes, result[0].errors) == (["x"], 0)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, link
