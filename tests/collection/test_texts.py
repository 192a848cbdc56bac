import gzip
import json

import pandas as pd
import pytest

from bimpm_allennlp import InputError
from bimpm_allennlp.data.formats.text_source import TextSource
from bimpm_allennlp.data.texts import read_texts

TEXTS = [
    "Well, why is the sea salty?",
    'Is a 12" pan big?',
    "Café; or tea?",
    "Owls",
    "What is a question?",
]
FRAME = pd.DataFrame({"ID": list("abcde"), "kind": "question", "Question": TEXTS})


def read(path, *columns):
    return read_texts(TextSource(str(path), chosen=columns))


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "index.csv": lambda frame, path: frame.to_csv(path, sep=";", encoding="utf-8-sig"),
    "a.tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "title.csv": lambda frame, path: path.write_text(
        "Our questions\n\n" + frame.to_csv(index=False)
    ),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.json": lambda frame, path: frame.to_json(path, orient="records"),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("columns", [["Question"], list(FRAME)])
def test_every_format_gives_the_same_texts(name, columns, tmp_path):
    WRITERS[name](FRAME[columns], tmp_path / name)
    entries = read(tmp_path / name)
    assert [x.text for x in entries] == TEXTS
    assert [x.id for x in entries] == (list("abcde") if "ID" in columns else [None] * 5)


@pytest.mark.parametrize("name", ["a.txt", "a.csv", "a"])
@pytest.mark.parametrize("top", ["", "\nQUESTION\n", "Saved in May\n\nQuestions\n"])
def test_a_typed_list_is_read_line_by_line(name, top, tmp_path):
    (tmp_path / name).write_text(top + "\r\n\r\n".join(TEXTS))
    lines = range(top.count("\n") + 1, 20, 2)
    assert [(x.text, x.line) for x in read(tmp_path / name)] == list(
        zip(TEXTS, lines, strict=False)
    )


def test_lists_that_only_look_like_tables_lose_nothing(tmp_path):
    for texts in (
        ["Smith, Ann", "Jones, Bo"],
        ["apple", "name", "pear"],
        ["Invoice", "Invoice", "Document", "Contract", "Document"],
        ["Where is it?", "Name, address and phone are wrong", "Can I pay, or not?", "Why, oh why?"],
        ["Hello", "Question, how do I log in?"],
        ['"Hi," she said', "x"],
        [],
    ):
        (tmp_path / "a.txt.gz").write_bytes(gzip.compress("\n".join(texts).encode()))
        (tmp_path / "a.json").write_text(json.dumps(texts))
        for name in "a.txt.gz", "a.json":
            assert [x.text for x in read(tmp_path / name)] == texts


@pytest.mark.parametrize(
    "title", ["Title:,FAQ export\n", "Name,Bo\nDate,May", "By Bo, 3 May", "Questions"]
)
def test_no_title_is_taken_for_the_header(title, tmp_path, caplog):
    (tmp_path / "a.csv").write_text(f"{title}\nid,question,2023\nq1,Why?,a\nq2,How?,b\n")
    assert [(x.id, x.text) for x in read(tmp_path / "a.csv")] == [("q1", "Why?"), ("q2", "How?")]
    assert "the text is ['question'], and not ['2023']" in caplog.text


def test_notes_beside_a_workbooks_texts_move_nothing(tmp_path):
    for header, columns in ([], ["1"]), ([["Question"]], []):
        rows = pd.DataFrame([*header, ["Why"], ["How"], ["What"], ["Who"]])
        rows.loc[len(header) + 2, 1] = "check this"
        rows.to_excel(tmp_path / "a.xlsx", header=False, index=False)
        assert [x.text for x in read(tmp_path / "a.xlsx", *columns)] == [
            "Why",
            "How",
            "What",
            "Who",
        ]


def test_columns_are_chosen_by_name_or_number_and_joined(tmp_path):
    (path := tmp_path / "a.csv").write_text("Title,Brand,price\nLamp,Acme,2\nDesk,,30\n")
    assert [x.text for x in read(path, "brand", "title", "price")] == ["Acme Lamp 2", "Desk 30"]
    path.write_text("1,2,Lamp\n2,3,Desk\n")
    assert [x.text for x in read(path, "3", "2")] == ["Lamp 2", "Desk 3"]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("id,blurb\n1,Owls\n2,Seas\n", "line 1: there is no usual name .* --column"),
        ("id,kind,blurb\nx,question,Owls\n", "line 1: there is no usual name"),
        ("1,question,Owls\n2,answer,Seas\n", "line 1: there is no usual name"),
        ("title,description\nLamp,Bright\n", r"line 1: the text could be in any of \['title', "),
        ("id,text\n1,Well, why?\n2,Owls\n", "line 2: has 3 columns instead of 2"),
        (
            'id,text\nq1,"Why\nq2,How\nq3,Is it 12"\n',
            "line 2: has a quote that is closed only on line 4",
        ),
        ('{"text": "Owls", "id": [1]}\n', "line 1: 'id' must be"),
        ('{"text": "Owls"}\n{"text": ["a"]}\n', "line 2: 'text' must be a text"),
        ("text\nCaf\udce9\n", "line 2: is not utf-8 text.* --encoding cp1252"),
    ],
)
def test_a_doubt_is_named(content, problem, tmp_path):
    (tmp_path / "a.csv").write_text(content, errors="surrogateescape")
    with pytest.raises(InputError, match=problem):
        read(tmp_path / "a.csv")
