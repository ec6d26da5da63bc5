from datetime import UTC

import pytest

from tierline.errors import InputError
from tierline_cli import spreadsheet

CLEAN = "caller,key,name\nuser:1,s3cret-one,Produção\norg:a,s3cret-two,\n"
CELLS = [
    {"caller": "user:1", "key": "s3cret-one", "sha256": "", "name": "Produção"},
    {"caller": "org:a", "key": "s3cret-two", "sha256": "", "name": ""},
]


@pytest.fixture
def read(tmp_path):
    def read(content):
        file = tmp_path / "keys.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return spreadsheet.read_rows(file, ["caller", ("key", "sha256")], ["name"])

    return read


SAVED = {
    "clean": CLEAN,
    "with a byte order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "bars and spaces": CLEAN.replace(",", " | "),
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "a title": 'Keys; "all of them,,\n,,\n\n' + CLEAN,
    "capitals": CLEAN.replace("caller,key", '"Caller", "KEY"'),
    "empty rows": CLEAN.replace("\n", "\n,,\n \n"),
    "empty columns": "," + CLEAN.replace("\n", ",,\n,"),
    "a short last row": CLEAN.rstrip(",\n"),
    "two files joined": CLEAN.replace("org:a", "caller,key,name\norg:a"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content, capsys):
    assert [row.cells for row in read(content)] == CELLS
    assert not capsys.readouterr().err


def test_a_row_knows_its_line_in_the_file(read):
    rows = read('Title\n\ncaller,key,name\nuser:1,a,"two\nlines"\n\nuser:2,b,\n')
    assert [row.line for row in rows] == [4, 7]
    assert str(rows[1].error("It is wrong.")).endswith("keys.csv, line 7: It is wrong.")


def test_a_column_that_is_not_read_is_named(read, capsys):
    assert len(read("caller,key,expires\nuser:1,s3cret,2031-01-01\n")) == 1
    assert "left unread: 'expires'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "no header"),
        ("user:1,s3cret\n", "columns caller and key or sha256"),
        ("s3cret" * 30_000, "no header"),
        ("caller,key,Key\nuser:1,s3cret,s3cret\n", "line 1: There are two columns key"),
        (CLEAN + "user:2,s3cret,a, b\n", "line 4: It has more cells"),
        (CLEAN + 'user:2,s3cret,"open\nuser:3,s3cret,\n', "line 4: A double quote"),
        (b"PK\3\4s3cret", "Save the sheet as CSV"),
        (b"s3cret\x81\x8d", "Save it as UTF-8"),
        (CLEAN + "\n" * 20, "over 20 lines"),
        ("s3cret" * 200_000, "over 1 MB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_is_refused_by_its_cause_and_no_cell_is_shown(read, monkeypatch, content, words):
    monkeypatch.setattr(spreadsheet, "MAX_LINES", 20)
    monkeypatch.setattr(spreadsheet, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match=words) as raised:
        read(content)
    assert "s3cret" not in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"none\.csv: cannot be read"):
        spreadsheet.read_rows(tmp_path / "none.csv", ["caller"])


def times(*cells):
    rows = [spreadsheet.Row("f", line, {"until": cell}) for line, cell in enumerate(cells, 2)]
    found = spreadsheet.read_times(rows, "until", UTC)
    return [each and f"{each.astimezone(UTC):%F %R}" for each in found]


@pytest.mark.parametrize(
    "cells",
    [
        ("2031-03-04", "2031-01-31T06:30:00-03:00"),
        ("04/03/2031", "31/01/2031 09:30"),
        ("3/4/2031", "1/31/2031 9:30"),
        ("04.03.2031", "31.01.2031 09:30:00"),
        ("2031/3/4", "2031/01/31 9:30"),
    ],
)
def test_a_column_of_dates_shows_how_it_is_written(cells):
    assert times(*cells, "") == ["2031-03-04 00:00", "2031-01-31 09:30", None]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (("05/05/2031", "03/04/2031"), "line 3: .*day or the month"),
        (("31/01/2031", "01/31/2031"), "line 2: .*day or the month"),
        (("31/02/2031",), "no time"),
        (("1/31/31",), "no time"),
        (("47879",), "no time"),
    ],
)
def test_no_date_is_guessed(cells, words):
    with pytest.raises(InputError, match=words):
        times(*cells)
