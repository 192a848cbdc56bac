"""Files as real programs write them, and as the public data sets were released."""

import json
import re

import openpyxl
import pandas as pd
import pytest

from bimpm_allennlp import InputError, PairReader
from tests.support import CASES

FRAME = pd.DataFrame(
    {
        "id": ["007", "a2", "a3"],
        "sentence1": ["Is a café open?", "Two lines\nin one cell", "NA"],
        "sentence2": ['What is "open"?', None, "1999"],
        "label": [True, False, True],
        "notes": [1.5, 2.5, None],
    }
)
EXPECTED = [
    ("Is a café open?", 'What is "open"?', "true", "007"),
    ("Two lines\nin one cell", "", "false", "a2"),
    ("NA", "1999", "true", "a3"),
]
WRITERS = {
    "pairs.xlsx": lambda path: FRAME.to_excel(path, index=False),
    "shifted.xlsx": lambda path: FRAME.to_excel(path, startrow=3, startcol=2),
    "pairs.parquet": FRAME.to_parquet,
    "array.json": lambda path: FRAME.fillna({"sentence2": ""}).to_json(path, orient="records"),
    "unicode.txt": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "pairs.csv.gz": lambda path: FRAME.to_csv(path, encoding="utf-16"),
}


def read(path, **settings):
    return [pair[:4] for pair in PairReader(**settings).read_labelled_pairs(path)]


@pytest.mark.parametrize("name", WRITERS)
def test_what_pandas_writes_is_read_back(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert read(tmp_path / name) == EXPECTED


@pytest.mark.parametrize("name", ["pairs.xlsx", "pairs.parquet", "array.json"])
def test_a_file_that_is_cut_short_is_named(name, tmp_path):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match=f"{name}.*: is not (a|one) whole"):
        read(path)


def test_a_workbooks_rows_have_excels_numbers_and_its_sheet_is_not_guessed(tmp_path):
    frame = FRAME.assign(label=[1, None, 0], sentence2=[1999, 0.1 + 0.2, "a"])
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Read me": ["The pairs follow."]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Pairs", startrow=2)
    assert [x.hypothesis for x in PairReader().read_pairs(str(path))] == ["1999", "0.3", "a"]
    with pytest.raises(InputError, match="row 5: the label is missing"):
        read(path)
    with pd.ExcelWriter(path, mode="a") as book:
        frame.to_excel(book, sheet_name="More")
    with pytest.raises(InputError, match=r"any of the sheets \['Pairs', 'More'\]"):
        read(path)


def test_a_cell_that_is_merged_downwards_stands_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Our pairs"], ["text1", "text2", "label"], []]
    rows += [["Why", "a", 1], [None, "b", 0], [None, "c"], [None, "d", 1], ["How", "e", 0]]
    for row in rows:
        book.active.append([None, *row])
    for cells in ("B1:D1", "B2:B3", "C2:C3", "D2:D3", "B4:B6", "D5:D6", "A4:A5", "F4:F5"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "book.xlsx")
    found = [",".join(x[:3]) for x in PairReader().read_labelled_pairs(str(path))]
    assert found == ["Why,a,1", "Why,b,0", "Why,c,0", ",d,1", "How,e,0"]


def test_an_array_may_be_one_very_long_line(tmp_path):
    rows = [{"q1": "x" * 10_000, "q2": "b", "label": n % 2} for n in range(2000)]
    (path := tmp_path / "pairs.json").write_text(json.dumps([*rows, {"q1": "a", "q2": 7}]))
    with pytest.raises(InputError, match="row 2001: 'q2' must be a string"):
        read(path)


def test_a_legacy_encoding_is_named_with_an_override_that_spoils_no_marked_file():
    with pytest.raises(InputError, match=r"line 2: .*legacy encoding.*encoding\": \"cp1252"):
        read(CASES / "saved_as_cp1252.csv")
    legacy, marked = (
        read(CASES / f"saved_as_{x}.csv", encoding="cp1252") for x in ("cp1252", "utf8_bom")
    )
    assert legacy == marked
    assert legacy[0][0] == "Is the café’s terrace open?"


def test_one_unbalanced_quote_shows_that_all_quotes_are_text():
    assert read(CASES / "quoted_speech.tsv")[0][0] == '"The ferry is late again."'


GLUE = {
    "QQP": (
        "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n"
        '1\t1\t2\t"Owls" see?\tA 5" nail?\t0\n2\t3\t4\t"Is it\n"\tIs it so?\t1\n'
        '3\t5\t6\t"A\ttab"\tNone\t0\n',
        [
            ('"Owls" see?', 'A 5" nail?', "0"),
            ('"Is it\n"', "Is it so?", "1"),
            ('"A tab"', "None", "0"),
        ],
    ),
    "SNLI": (
        "index\tsentence1\tsentence2\tlabel1\tgold_label\n0\ta\tb\tneutral\tneutral\n"
        "1\tc\td\tneutral\tneutral\tentailment\tentailment\tentailment\tentailment\n",
        [("a", "b", "neutral"), ("c", "d", "entailment")],
    ),
    "MRPC": (
        "\ufeffQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\r\n"
        '1\t7\t8\t"No," he said.\tb\r\n0\t1\t2\tc\td\r\n',
        [('"No," he said.', "b", "1"), ("c", "d", "0")],
    ),
    "RTE": (
        'index\tsentence1\tsentence2\tlabel\n0\t"a\tb\tentailment\n1\tc"\td\tnot_entailment\n',
        [('"a', "b", "entailment"), ('c"', "d", "not_entailment")],
    ),
}


@pytest.mark.parametrize("name", GLUE)
def test_glues_files_in_the_shapes_that_they_were_released(name, tmp_path):
    (path := tmp_path / "train.tsv").write_bytes(GLUE[name][0].encode())
    assert [pair[:3] for pair in read(path)] == GLUE[name][1]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("q1,q2,label", "Yes, it is,No,1"),
        ("q1,q2,label", "It costs,$2,1,0"),
        ("label,q1,q2", "1,Yes, it is,No"),
        ("label\tq1\tq2", "1\tA\ttab\tNo"),
    ],
)
def test_a_surplus_cell_that_may_belong_to_a_text_is_an_error(header, row, tmp_path):
    good = [header.replace("label", x) for x in "01"]
    (path := tmp_path / "pairs.txt").write_text("\n".join([header, *good, row, row]))
    with pytest.raises(InputError, match=r"line 4: has 4 columns instead of 3: \[.*under \["):
        read(path)


def test_with_no_header_and_several_meanings_the_order_to_paste_works(tmp_path):
    rows = [f"news\t2016\t000{n}\t{n}.5\tA man plays {n}.\tA man is playing." for n in range(5)]
    (path := tmp_path / "sts.csv").write_text(
        "\n".join(rows[:3] + [f"{x}\ta\tb" for x in rows[3:]])
    )
    with pytest.raises(InputError, match=r"line 1: .*'0000', '0\.5', 'A man plays 0\.'") as refusal:
        read(path)
    order = json.loads(re.search(r"column_order\": (\[.*?\])", str(refusal.value))[1])
    assert read(path, column_order=order)[4] == ("A man plays 4.", "A man is playing.", 4.5, None)


@pytest.mark.parametrize(
    "content",
    [
        "The first text,The second text,Verdict\nA man is here.,A man is near.,1\n",
        "7,A man is here.,A man is near.\n8,A cat is here.,A dog is near.\n9,I do so.,I do not.\n",
        "".join(f"{n // 2},Is it so?,It is so.\n" for n in range(8)),
        "Customer question text,Matching FAQ entry\nIs it so?,It is so.\n",
        "cat,dog,1\nbig,large,0\n",
    ],
    ids=["an unknown header", "ids or labels", "questions' ids", "a wordy header", "single words"],
)
def test_cells_that_leave_a_doubt_get_a_question(content, tmp_path):
    (path := tmp_path / "pairs.csv").write_text(content)
    with pytest.raises(InputError, match="line 1: no header names"):
        read(path)
