"""Results as blobs."""

from hashlib import sha256

import pytest

from charter.judge.frameworks.results import Results, TestResult, Unloaded, decode_results, encode_results


class Blobs(dict):
    def put(self, results, earlier=None):
        data = encode_results(results, earlier, self.get)
        self[name := sha256(data).hexdigest()] = data
        assert decode_results(name, self.get) == results
        return name


def suite(numbers, failing=()):
    def test(number):
        name, status = f"test_case[{number:05}]", "failed" if number in failing else "passed"
        return TestResult(f"t.py::{name}", status, "t.py", name, "test_case", "", "pytest", f"t.py::{name}")

    return Results(tuple(map(test, numbers)), frameworks=("pytest",))


@pytest.mark.parametrize("framework", ["pytest", "node", "go", "cargo", "junit"])
@pytest.mark.parametrize("text", ["", "a", "a[1]", "t.py::a[1]"])
def test_every_field_comes_back(framework, text):
    test = TestResult("t.py::a[1]", "passed", "t.py", "a[1]", text, "why", framework, text, flaky=True)
    Blobs().put(Results((test,), False, True, (Unloaded("u.py", "why"),), (framework,), True))


def test_a_blob_of_format_2_is_read():
    blob = b'{"tests":[{"id":"a.js::a","status":"passed","file":"a.js","name":"a","bare_name":"a","framework":"node"}]}'
    assert decode_results("old", {"old": blob}.get).tests == (
        TestResult("a.js::a", "passed", "a.js", "a", "a", "", "node"),
    )


def test_later_runs_store_only_what_differs():
    blobs = Blobs()
    first = blobs.put(suite(range(1000)))
    assert b"selector" not in blobs[first]
    second = blobs.put(suite(range(1, 1001), failing=[7]), first)
    third = blobs.put(suite(range(1002)), second)
    assert max(len(blobs[second]), len(blobs[third])) < 500
    far = blobs.put(suite(range(1100)), third)

    del blobs[first]
    assert decode_results(third, blobs.get) is None
    assert decode_results(far, blobs.get) == suite(range(1100))
    blobs.put(suite(range(1003)), third)
