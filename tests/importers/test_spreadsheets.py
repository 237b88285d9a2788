import csv
import io

import pytest

ROWS = [
    ["ID", "Title", "Description", "Status", "Priority", "Depends on", "Created", "Acceptance criteria", "Owner"],
    ["1", "Café menu", 'Say "hot", then; serve', "Done", "High", "", "2026-03-14", "", "Ada"],
    ["2", "Print it", "", "In Progress", "3 - Low", "1", "2026-04-02", "- Legible\n- On card", ""],
    ["3", "Hang it", "", "on hold", "", "1, Print it", "", "", ""],
]
EXPECTED = [
    ("1", 'Café menu\n\nSay "hot", then; serve', "DONE", "P0", [], ()),
    ("2", "Print it", "PENDING", "P2", ["1"], ("Legible", "On card")),
    ("3", "Hang it", "BLOCKED", "P1", ["1", "2"], ()),
]


def saved(rows=ROWS, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


FORMS = {
    "clean": saved(),
    "byte-order mark": "\ufeff" + saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "old Mac": saved(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "title rows": saved([["Task"], ["Name", "Spring menu"], [], *ROWS]),
    "empty rows": saved([ROWS[0], [""] * 9, ROWS[1], [" "], *ROWS[2:], [], []]),
    "header case": saved([[f" {label.upper()} " for label in ROWS[0]], *ROWS[1:]]),
    "reversed": saved([row[::-1] for row in ROWS]),
    "trailing separator": saved([[*row, ""] for row in ROWS]),
    "totals": saved([*ROWS, ["Total", "3"]]),
    "ids with a point": saved([ROWS[0], *([row[0] + ".0", *row[1:]] for row in ROWS[1:])]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_same_packets(bring, form):
    assert bring("menu.csv", FORMS[form]).warnings == []
    found = [
        (p.source.id, p.instruction, p.phase, p.priority, bring.after(p.id), p.success_criteria) for p in bring.all()
    ]
    assert found == EXPECTED
    assert "Owner: Ada" in bring["1"].context.notes


@pytest.mark.parametrize(
    ("other", "written", "time"),
    [
        ("14/03/2026", "02/04/2026", "00:00"),
        ("3/14/2026", "4/2/2026 1:05 PM", "13:05"),
        ("", "02.04.2026", "00:00"),
        ("", "2026/04/02", "00:00"),
        ("", "2 Apr 2026", "00:00"),
        ("", "02/Apr/26 9:30 AM", "09:30"),
        ("", "46114.5", "12:00"),
        ("", "Thu Apr 02 2026 10:00:00 GMT+0200 (CEST)", "08:00"),
    ],
)
def test_date_spellings(bring, other, written, time):
    bring("t.csv", saved([["id", "title", "created"], ["1", "a", written], ["2", "b", other]]))
    assert bring["1"].created_at == f"2026-04-02T{time}:00.000000Z"


def test_an_ambiguous_date_is_refused_until_its_order_is_given(bring):
    message = bring.refusal("t.csv", "id,title,created\n1,a,02/04/2026\n")
    assert all(part in message for part in ("t.csv", "line 2", "02/04/2026", "--date-order"))
    bring("t.csv", date_order="MDY")
    assert bring["1"].created_at.startswith("2026-02-04")


@pytest.mark.parametrize("written", ["soon", "April 2026", "2 Apr 2026 10:00 IST"])
def test_a_date_is_not_guessed(bring, written):
    assert repr(written) in bring("t.csv", f"title,created\na,{written}\n").warnings[0]


def test_a_trackers_export(bring):
    rows = [
        "Summary,Issue key,Issue id,Issue Type,Status,Status Category,Resolution,Parent,Outward issue link (Blocks)",
        "Menu,CAFE-1,100,Epic,Cooking,In Progress,,,",
        "Soup,CAFE-2,101,Task,Served,Done,Done,100,CAFE-1",
        "Eel,CAFE-3,102,Task,Done,Done,Won't Do,100,",
    ]
    bring("export.csv", "\n".join(rows))
    assert bring.phases() == {"CAFE-1": "PENDING", "CAFE-2": "DONE", "CAFE-3": "CANCELLED"}
    assert (bring["CAFE-2"].parent, bring.after("CAFE-1")) == (bring["CAFE-1"].id, ["CAFE-2"])


def test_a_done_column(bring):
    bring("t.csv", "Task,Done\na,TRUE\nb,x\nc,2026-01-02\nd,FALSE\ne,\nf,50%\n")
    assert [*bring.phases().values()] == ["DONE"] * 3 + ["PENDING"] * 3


@pytest.mark.parametrize("content", ["Title,Kind,Stage\nSoup,Task,Done\n", ",Title,Kind\n0,Soup,Task\n"])
def test_a_row_that_looks_like_a_header_is_a_task(bring, content):
    assert [packet.title for packet in bring("t.csv", content).packets] == ["Soup"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title,status\nSoup, then bread,open\n", "line 2: the row has 3 cells"),
        ('title,status\n"Soup,open\nBread,open\n', "line 2: not valid CSV"),
        ("Soup,Bug,Ada\nBread,Task,Bo\nEel,Bug,Cy\n", "no row names a column"),
        ("title\n", "no tasks"),
        ("title\nCafé\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_is_named(bring, content, cause):
    assert cause in bring.refusal("t.csv", content)


@pytest.mark.parametrize(("name", "way_out"), [("Plan.XLSX", "as CSV"), ("plan.ods", "as CSV"), ("beads.db", "export")])
def test_a_workbook_or_database_is_named_as_one(bring, name, way_out):
    assert way_out in bring.refusal(name, b"PK\x03\x04\xff")


@pytest.mark.parametrize(
    ("column", "status", "cell", "phase"),
    [
        ("Resolution", "In Review", "Fixed", "DONE"),
        ("Resolution", "Awaiting release", "Done", "DONE"),
        ("Resolution", "In Review", "Unresolved", "PENDING"),
        ("Resolution", "In Review", "", "PENDING"),
        ("Resolution", "Closed", "Cannot Reproduce", "CANCELLED"),
        ("Resolution", "Cancelled", "Done", "CANCELLED"),
        ("Resolution", "Reopened", "Fixed", "BLOCKED"),
        ("Resolution", "Open", "Sent to the vendor", "BLOCKED"),
        ("Resolution", "Closed", "Sent to the vendor", "DONE"),
        ("Archived", "Todo", "2026-03-14T09:00:00.000Z", "BLOCKED"),
        ("Archived", "Todo", "Sat Mar 14 2026 09:00:00 GMT+0000 (GMT)", "BLOCKED"),
        ("Archived", "Todo", "14 Mar 2026", "BLOCKED"),
        ("Archived", "Todo", "false", "PENDING"),
        ("Archived", "Done", "2026-03-14", "DONE"),
        ("Canceled", "Not now", "2026-03-14", "CANCELLED"),
    ],
)
def test_a_column_beside_the_status_can_end_a_task(bring, column, status, cell, phase):
    bring("export.csv", f"ID,Title,Status,{column}\nA-1,Soup,{status},{cell}\n")
    assert bring["A-1"].phase == phase


@pytest.mark.parametrize("name", ["Deps", "Dep.", "Pred", "Needs", "Pre-reqs", "Waits for", "Blocker IDs"])
def test_a_column_with_a_short_name_gives_dependencies_if_it_names_other_rows(bring, name):
    assert bring("t.csv", f'ID,Title,{name}\n1,Soup,-\n2,Bread,#1\n3,Eel,"1, Bread"\n').warnings == []
    assert [bring.after(each) for each in "123"] == [[], ["1"], ["1", "2"]]


@pytest.mark.parametrize(
    ("name", "cells", "is_named"),
    [
        ("Vorgänger", ("", "1", "1 2"), True),
        ("Needed by", ("2", "3", ""), True),
        ("Needs", ("A pot", "", "An oven"), False),
        ("Points", ("2", "3", "1"), False),
        ("Points", ("", "2", "1"), False),
    ],
)
def test_any_other_column_stays_a_note_and_is_named_if_it_holds_ids(bring, name, cells, is_named):
    rows = [["ID", "Title", name], *zip("123", ("Soup", "Bread", "Eel"), cells, strict=True)]
    assert [name in warning for warning in bring("t.csv", saved(rows)).warnings] == [True] * is_named
    assert [packet.after for packet in bring.all()] == [()] * 3
