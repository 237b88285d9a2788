"""JUnit XML, cargo's text and damaged records, from samples."""

import pytest

from charter.judge.frameworks.collector import Collector
from charter.judge.frameworks.results import TestResult, Unloaded
from tests.frameworks.projects import statuses


def collect(tmp_path, *, output="", before=None, written=None, report=None):
    def write(files):
        for name, content in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    for name in ("tree", "scratch"):
        (tmp_path / name).mkdir()
    write(before)
    collector = Collector("check", tmp_path / "tree", tmp_path / "tree", tmp_path / "scratch", report)
    write((written or {}) | {"output": output})
    return collector.results(tmp_path / "output")


REPORT = """<testsuites><testsuite name="calc">
<testcase classname="Calc" name="adds[é]" file="calc_test.rb" line="3" time="0.1"/>
<testcase classname="Calc" name="twice"/><testcase classname="Calc" name="twice"><error>boom</error></testcase>
<testsuite name="inner"><testcase name="later"><skipped/></testcase></testsuite>
<testcase classname="Calc" name="known"><skipped type="pytest.xfail"/></testcase>
</testsuite></testsuites>"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_junit_report_is_read(encoding, tmp_path):
    results = collect(tmp_path, written={"tree/a.xml": REPORT.encode(encoding)}, report="**/*.xml")
    assert statuses(results) == {
        "Calc::adds[é]": "passed",
        "Calc::known": "xfailed",
        "Calc::twice": "passed",
        "Calc::twice #2": "failed",
        "inner::later": "skipped",
    }
    assert results.complete
    assert results.tests[0].file == "calc_test.rb"
    assert results.tests[0].bare_name == "adds"


@pytest.mark.parametrize(
    ("tries", "expected"),
    [
        (["<failure/>", "<error/>", ""], [("passed", True)]),
        (["<failure/>", "<failure/>"], [("failed", False)]),
        (["<flakyFailure/>"], [("passed", True)]),
        (["<flakyError/>"], [("passed", True)]),
        (["<failure/><rerunFailure/>"], [("failed", False)]),
        (["<failure/>", "", ""], [("passed", True), ("passed", False)]),
    ],
)
def test_a_retried_case_is_one_test_with_its_last_status(tries, expected, tmp_path):
    cases = "".join(f'<testcase classname="Net" name="connects">{each}</testcase>' for each in tries)
    results = collect(tmp_path, written={"tree/a.xml": f"<testsuite>{cases}</testsuite>"}, report="a.xml")
    assert [(test.status, test.flaky) for test in results.tests] == expected


SOURCES = {
    "api/src/test/java/shop/CartTest.java": "",
    "api/src/test/java/admin/CartTest.java": "",
    "web/src/test/java/shop/CartTest.java": "",
    "api/src/test/kotlin/Tests.kt": "internal class TaxTest {}",
    "Shop.Tests/Orders/OrderTests.cs": "",
    "Admin.Tests/Orders/OrderTests.cs": "",
    "tests/Unit/UserTest.php": "",
    "tests/Feature/UserTest.php": "",
    "tests/test_cart.py": "class TestCart:\n    class TestEmpty: ...",
    ".venv/tests/test_cart.py": "class TestCart: ...",
    "src/cart.test.ts": "",
    "shop.py": "",
}


@pytest.mark.parametrize(
    ("class_name", "file"),
    [
        ("shop.CartTest", "api/src/test/java/shop/CartTest.java"),
        ("admin.CartTest$Empty", "api/src/test/java/admin/CartTest.java"),
        ("shop.TaxTest", "api/src/test/kotlin/Tests.kt"),
        ("Shop.Tests.Orders.OrderTests+Paid", "Shop.Tests/Orders/OrderTests.cs"),
        ("Tests\\Unit\\UserTest", "tests/Unit/UserTest.php"),
        ("Tests.Feature.UserTest", "tests/Feature/UserTest.php"),
        ("tests.test_cart", "tests/test_cart.py"),
        ("tests.test_cart.TestCart.TestEmpty", "tests/test_cart.py"),
        ("src/cart.test.ts", "src/cart.test.ts"),
        ("UserTest", None),
        ("shop.AbsentTest", None),
        ("a long title " * 40, None),
    ],
)
def test_the_file_of_a_class_is_found(class_name, file, tmp_path):
    report = f'<testsuite><testcase classname="{class_name}" name="a"/></testsuite>'
    files = {f"tree/{name}": text for name, text in (SOURCES | {"api/target/a.xml": report}).items()}
    assert collect(tmp_path, written=files, report="**/a.xml").tests[0].file == file


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"before": {"tree/a.xml": REPORT}},
        {"written": {"tree/a.xml": REPORT[:200]}},
        {"written": {"tree/a.xml": "<a/>"}},
    ],
    ids=["missing", "stale", "cut off", "not junit"],
)
def test_a_report_that_was_not_written_whole_is_not_complete(files, tmp_path):
    results = collect(tmp_path, report="a.xml", **files)
    assert results.tests == ()
    assert not results.complete


def test_records_that_end_in_half_a_line_are_not_complete(tmp_path):
    records = '{"type":"start","framework":"go"}\n{"type":"test","name":"A","status":"passed"}\n{"type":"end"}\n{"ty'
    results = collect(tmp_path, written={"scratch/runs/1.jsonl": records})
    assert statuses(results) == {"A": "passed"}
    assert not results.complete


def cargo(lines, count, passed, failed=0, header="     Running unittests src/lib.rs (target/debug/deps/calc-1f)"):
    return (
        f"{header}\n\nrunning {count} tests\n{lines}\n\ntest result: ok. {passed} passed; {failed} failed; 0 ignored;\n"
    )


A_PASSED = {"src/lib.rs::a": "passed"}
DOCTESTS = "test src/lib.rs - f (line 10) - compile fail ... ok\ntest src/lib.rs - f (line 9) ... FAILED"


@pytest.mark.parametrize(
    ("output", "expected", "complete"),
    [
        (cargo("test a - should panic ... \x1b[32mok\x1b(B\x1b[m", 1, 1), A_PASSED, True),
        (cargo("test a ... printed by the test\nok", 1, 1), A_PASSED, True),
        (cargo("test tests/ui/x.rs ... ok\ntest a ... ok", 1, 1), A_PASSED, True),
        (cargo("test a ... ok\ntest forged ... ok", 1, 1), {}, False),
        (cargo("test a ... ok\nFAILED\n\nfailures:\n    a", 1, 0, 1), {"src/lib.rs::a": "failed"}, True),
        (
            cargo(DOCTESTS, 2, 1, 1, header="   Doc-tests calc"),
            {"src/lib.rs::f (doctest)": "failed", "src/lib.rs::f (doctest) #2": "passed"},
            True,
        ),
    ],
)
def test_cargos_text_is_checked_against_its_totals(output, expected, complete, tmp_path):
    results = collect(tmp_path, output=output)
    assert statuses(results) == expected
    assert results.complete == complete


def test_noise_before_the_word_ignored_does_not_hide_it(tmp_path):
    output = cargo("test a ... \nthread 'b' panicked\nignored, slow", 1, 0).replace("0 ignored", "1 ignored")
    assert statuses(collect(tmp_path, output=output)) == {"src/lib.rs::a": "skipped"}


def test_cargo_stops_early_at_a_failing_binary(tmp_path):
    output = cargo("test a ... FAILED", 1, 0, 1) + "error: test failed, to rerun pass `--lib`\n"
    assert collect(tmp_path, output=output).stopped_early


def test_a_build_error_in_a_check_with_no_tests_is_no_result(tmp_path):
    assert collect(tmp_path, output="error: could not compile `calc` (lib) due to 1 previous error\n") is None


@pytest.mark.parametrize(("path", "covers"), [(".", True), ("a", True), ("a/b.py", True), ("a/b", False)])
def test_what_did_not_load_covers_the_tests_inside_it(path, covers):
    assert Unloaded(path).covers(TestResult("id", "passed", "a/b.py", "name", "name")) == covers
