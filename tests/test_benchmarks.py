import pytest

from benchmarks import suite
from benchmarks.figures import Row

PAGE = "Method.\n<!-- bench: machine -->\n<!-- end -->\n<!-- bench: one -->\nold\n<!-- end -->\nMore method.\n"


@pytest.fixture
def page(tmp_path):
    (path := tmp_path / "figures.md").write_text(PAGE)
    return path


def measuring(value):
    return lambda folder: Row("work", value)


def failing(folder):
    (folder / "left").touch()
    raise RuntimeError("it broke")


def test_a_table_replaces_only_what_is_between_its_markers(tmp_path, page):
    suite.run({"one": {"a": measuring("1 s")}}, tmp_path, page)
    assert page.read_text().startswith("Method.\n")
    assert "| work | 1 s |  |  |\n\nMeasured on " in page.read_text()
    assert page.read_text().endswith("\n<!-- end -->\nMore method.\n")
    assert "\nold\n" not in page.read_text()


def test_a_failed_part_leaves_the_page_and_is_the_only_one_measured_again(tmp_path, page):
    assert suite.run({"one": {"a": measuring("first"), "b": failing}}, tmp_path, page) == ["one/b"]
    assert page.read_text() == PAGE
    parts = {"a": measuring("second"), "b": lambda folder: Row("files", str(list(folder.iterdir())))}
    assert suite.run({"one": parts}, tmp_path, page) == []
    assert "| work | first |  |  |\n| files | [] |" in page.read_text()


def test_a_finished_run_is_measured_anew(tmp_path, page):
    for value in ("first", "second"):
        suite.run({"one": {"a": measuring(value)}}, tmp_path, page)
    assert "| second |" in page.read_text()
