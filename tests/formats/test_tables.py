import numpy as np
import pandas as pd
import pytest

from lagrange_da import InputError
from lagrange_da.formats.tables import Table, is_table, write_table


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        table = Table(tmp_path / "t.csv", ["item", "cost"])
        return table.names(table.column("item"))[0], table.numbers(table.column("cost"))[0].tolist()

    return read


@pytest.mark.parametrize(
    "text",
    [
        "item,cost\n007,1234.5\nNA,-2\n",
        "\ufeffItem;COST\r\n007;1234,5\r\nNA;-2",
        "sep=;\nitem;cost\n007;1.234,5\nNA;\u22122\n",
        "Prices, by item, for May\n,,\n\n item , cost ,\n007, 1234.5,\n,,\nNA ,-2\n\n",
        'item,cost\n"007","1,234.50"\nNA,-2e0\n',
        "\titem\tcost\n0\t007\t1\u00a0234,5\n1\tNA\t-2\n",
        'item,cost,note\r007,1234.5,"two\nlines, quoted"\rNA,-2\r',
    ],
)
def test_spreadsheets_give_the_clean_result(read, text):
    assert read(text) == (["007", "NA"], [1234.5, -2])


@pytest.mark.parametrize(
    ("other", "value"), [("0,5", 1234), ("0.5", 1.234), ("1.000.000", 1234), ("0.125", 1.234)]
)
def test_another_cell_settles_the_decimal_mark(read, other, value):
    assert read(f"item;cost\na;1.234\nb;{other}")[1][0] == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("item,cost\n", "no rows"),
        ("item;cost\na;1.234\n", "line 2, column 'cost': '1.234' is ambiguous"),
        ('item,cost\n\na,"1,234"\n', "line 3.*ambiguous"),
        ("item;cost\na;1.5\nb;1,5\n", "differ in decimal mark"),
        ("item,cost\na,1,5\n", "line 2: 3 cells"),
        ("item,cost\na,\n", "an empty cell"),
        ("item,cost\n,1\n", "a name is missing"),
        ("item,cost\na,nan\n", "not a number"),
        ("item,cost\na,1_0\n", "not a number"),
        ("item,cost\na,5 km\n", "unit"),
        ("item,cost\na,1e99\n", "not within"),
        ("item,costs\na,1\n", "no column 'cost'; there are: 'item', 'costs'"),
        ("item,cost,cost\na,1,2\n", "2 columns named"),
        ('item,cost,note\na,1,"open\nb,2,\n', "line 2: a quotation mark"),
    ],
)
def test_the_cause_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("other", ["new york", "NewYork", "New_York", "New York."])
def test_names_that_differ_in_spelling_are_refused_unless_exact(read, tmp_path, other):
    with pytest.raises(InputError, match=f"'New York' and '{other}'.*--exact-names"):
        read(f"item,cost\nNew York,1\n{other},2")
    assert Table(tmp_path / "t.csv", exact_names=True).names(0)[0] == ["New York", other]


def test_the_gaps_between_digits_tell_names_apart(read):
    assert read("item,cost\n1_12,1\n11_2,2")[0] == ["1_12", "11_2"]


def test_names_that_look_the_same_are_the_same(read):
    assert read("item,cost\nLe Caf\u00e9,1\nLe\u00a0Cafe\u0301,2")[0] == ["Le Caf\u00e9"]


def test_a_frame_names_its_gaps():
    table = Table(pd.DataFrame({"id": [1.0, 2.0], "cost": [1, np.nan]}, index=["a", "b"]))
    assert table.names(0)[0] == ["1", "2"]
    with pytest.raises(InputError, match="row b, column 'cost': an empty cell"):
        table.numbers(1)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    write_table(tmp_path / "t.txt", ["=h", "a", "b"], [["-1+2", "@a", "+b"], ["-1,5", -2, "x=1"]])
    assert (tmp_path / "t.txt").read_text() == "'=h,a,b\n'-1+2,'@a,'+b\n\"-1,5\",-2,x=1\n"
    assert is_table(tmp_path / "t.txt")


def test_invisible_characters_make_no_new_name(tmp_path):
    (tmp_path / "t.csv").write_text("a\u200b,b\nx,1\n\ufeffx,\u200e2\n", encoding="utf-8")
    table = Table(tmp_path / "t.csv")
    assert table.names(table.column("a"))[0] == ["x"] and table.numbers(1).tolist() == [[1, 2]]
