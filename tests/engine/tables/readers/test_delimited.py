import csv
import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from booteval.tables.readers import delimited

CLEAN = {"label": ["cat", "dog", "cat"], "score": [0.5, 0.25, 1.0], "n": [1, 2, 3]}
BODY = "label,score,n\ncat,0.5,1\ndog,0.25,2\ncat,1,3\n"
SAVED = {
    "plain": BODY,
    "no final newline": BODY.rstrip(),
    "bom and crlf": "\ufeff" + BODY.replace("\n", "\r\n"),
    "cr": BODY.replace("\n", "\r"),
    "double spaced": BODY.replace("\n", "\r\r\n"),
    "tabs": BODY.replace(",", "\t"),
    "pipes": BODY.replace(",", "|"),
    "aligned with spaces": "label  score  n\n  cat    0.5  1\n  dog   0.25  2\n  cat      1  3\n",
    "decimal commas": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": BODY.replace("0.5", '"0,5"').replace("0.25", '"0,25"'),
    "separator hint": "sep=;\n" + BODY.replace(",", ";"),
    "stray spaces": BODY.replace(",", " , "),
    "spaces around quotes": BODY.replace("cat,", ' "cat" , '),
    "title": "Results, second try\n\n" + BODY,
    "padded title": "Results,,\n,,\n" + BODY,
    "settings above": "Model:,v2\nRun by:,the nightly job\n" + BODY,
    "comments": "# made, on, Monday\n" + BODY.replace("dog", "# a remark, in between\ndog"),
    "numpy header": "# " + BODY,
    "empty rows": BODY.replace("dog", "\n,,\n  \ndog") + "\n\n",
    "trailing separators": BODY.replace("\n", ",\n"),
    "trailing separators below the header": BODY.replace("1\n", "1,,\n"),
    "empty first column": "".join(f",{line}\n" for line in BODY.splitlines()),
    "note below": BODY + "\nSource: the nightly job\n",
    "row count below": BODY + "(3 rows)\n",
    "joined files": BODY.replace("dog", "\ufefflabel,score,n\ndog"),
    "units": BODY.replace("n\n", "n\n-,(share),[count]\n", 1),
    "markdown": "```\n| label | score | n |\n|---|--:|---|\n|cat|0.5|1|\n|dog|0.25|2|\n|cat|1|3|\n```\n",
    "a column twice": "label,score,n,n\ncat,0.5,1,1\ndog,0.25,2,2\ncat,1,3,3\n",
}


@pytest.fixture(params=[delimited.BLOCK_CHARACTERS, 7], ids=["one block", "many blocks"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", request.param)


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == CLEAN


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12", "007"], ["12", "007"]),
        (["1", "12345678901234567890"], ["1", "12345678901234567890"]),
        (["0.5", "9007199254740993"], ["0.5", "9007199254740993"]),
        (["NA", "None", "null"], ["NA", "None", "null"]),
        (["Nan", "inf"], ["Nan", "inf"]),
        (["1.50", "2", "NA"], ["1.50", "2", "NA"]),
        (["1", "", "2.5"], [1.0, None, 2.5]),
        (["1e-3", "+2", ".5"], [0.001, 2.0, 0.5]),
        (["TRUE", "false", ""], [True, False, None]),
        (["0,5", "NA", "#DIV/0!"], ["0.5", "NA", "#DIV/0!"]),
        (["1.234,5", "−7", "1.000.000"], [1234.5, -7.0, 1e6]),
        (["1,234.5", "12,34,567"], [1234.5, 1234567.0]),
        (["1 234", "1'000"], [1234, 1000]),
        (["0,5", "0.7"], ["0,5", "0.7"]),
        (["(A)", "(B)"], ["(A)", "(B)"]),
    ],
)
def test_conversion_loses_nothing(read, cells, expected):
    column = read("x\ty\n" + "".join(f"{cell}\trow\n" for cell in cells))["x"]
    assert [(value, type(value)) for value in column] == [(value, type(value)) for value in expected]


def test_section_numbers_stay_apart(read):
    assert read("part,n\n1.1,1\n1.10,2\n")["part"] == ["1.1", "1.10"]


def test_answers_in_brackets_are_no_units(read):
    assert read("y_true,y_pred\n(A),(B)\n(B),(B)\n") == {"y_true": ["(A)", "(B)"], "y_pred": ["(B)", "(B)"]}


def test_a_minus_sign_can_be_a_class(read):
    assert read("y_true,y_pred\n-,-\n+,+\n")["y_true"] == ["-", "+"]


def test_blank_lines_are_not_padded_to_the_width_of_the_table(read):
    content = ",".join(f"c{i}" for i in range(50)) + "\n" * 1000 + "1," * 49 + "1\n" + "\n" * 100_000
    assert read(content, max_decompressed_bytes=200_000)["c49"] == [1]


def test_blank_lines_do_not_move_a_header_of_words(read):
    assert list(read("y_true,y_pred\n\nfox,owl\n\ncat,dog\n")) == ["y_true", "y_pred"]
    assert list(read("id,y\na,1\n\nb,n\nc,1\n")) == ["id", "y"]


def test_one_column_with_decimal_commas(read):
    assert read("value\n0,5\n0,25\n1\n") == {"value": [0.5, 0.25, 1.0]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\n1.234,1\n", 1.234),
        ("x;y\n1.234;0.5\n", 1.234),
        ("x;y\n1.234;0,5\n", 1234),
        ("x;y\n1,234;0,5\n", 1.234),
        ('x,y\n"1,234",0.5\n', 1234),
    ],
)
def test_other_numbers_settle_a_doubtful_one(read, content, expected):
    assert read(content)["x"] == [expected]


@pytest.mark.parametrize(
    "content", ['x,y\n"1,234",1\n', "x;y\n1.234;1\n", "x;y;z\n1.234;0,5;0.5\n", 'x,y\n1.234,"0,5"\n']
)
def test_a_number_with_two_meanings_is_refused(refusal, content):
    error = refusal(content)
    assert error.code == "ambiguous_number"
    assert "column 'x', '1" in error.detail


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize(
    ("last", "code"),
    [
        ("dog,2\n", "ragged_row"),
        ("do", "ragged_row"),
        ("dog,0,5,2\n", "ragged_row"),
        ('"d,g",2\n', "ragged_row"),
        ('dog,"0.5,2\ncat,1,3\n', "malformed_csv"),
    ],
)
def test_a_broken_row_is_named_by_its_line(refusal, last, code):
    error = refusal('Title\nlabel,score,n\n"two\nlines",0.5,1\ncat,0.5,\ncat,0.5,1\ncat,1,3\n' + last)
    assert error.code == code
    assert error.detail.startswith("Line 8 ")


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        ("a,b,a\n1,2,3\n", "duplicate_column", "'a'"),
        ("1,0\n1,1\n", "missing_header", "header row"),
        ("id,y\na,1\nb,2\nTotal,3\n", "summary_row", "'Total'"),
        ("a,b\n", "empty_data", "no rows"),
        ("", "empty_data", "no rows"),
        ("\n \n", "empty_data", "no rows"),
    ],
)
def test_refusals_name_the_cause(refusal, content, code, words):
    error = refusal(content)
    assert error.code == code
    assert words in error.detail


def test_row_indexes_keep_a_name(read):
    assert list(read(pd.DataFrame(CLEAN).to_csv())) == ["Unnamed: 0", *CLEAN]
    from_r = '"label" "score" "n"\n"1" "cat" 0.5 1\n"2" "dog" 0.25 2\n"3" "cat" 1 3\n'
    assert read(from_r) == {"Unnamed: 0": [1, 2, 3], **CLEAN}


def test_headers_are_never_patterns_or_magic(read):
    assert read("x^2,^a$,*\n1,2,3\n") == {"x^2": [1], "^a$ ": [2], "*": [3]}  # see column_name


def test_a_quote_inside_a_cell_is_text(read):
    assert read('size,n\n5" disk,1\n3" disk,2\n')["size"] == ['5" disk', '3" disk']


@pytest.mark.usefixtures("blocks")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.lists(
        st.tuples(
            st.floats(-1e9, 1e9), st.text('ab,;\t|"\n é', max_size=8).map("x{}x".format), st.integers(-99, 99)
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_is_read_back(read, rows, separator, quoting):
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([("score", "text", "n"), *rows])
    assert list(zip(*read(file.getvalue()).values(), strict=True)) == rows


@pytest.mark.parametrize("separator", ", ")
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"x"" \n x"', 'x" \n x'),
        ('"x"" ,x"', 'x" ,x'),
        (r'"say \"hi\", twice"', 'say "hi", twice'),
        (r'"5\""', '5"'),
        (r'"C:\"', "C:\\"),
        (r'"a\""b"', r"a\"b"),
    ],
)
def test_quotes_inside_quotes(read, separator, written, meant):
    rows = [['"n"', '"text"', '"label"'], *[["1", '"plain"', '"a"']] * 6, ["2", written, '"b"']]
    columns = read("".join(separator.join(row) + "\n" for row in rows))
    assert [column[-1] for column in columns.values()] == [2, meant, "b"]
