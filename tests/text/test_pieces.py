import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import (
    BertWordPieceTokenizer,
    ByteLevelBPETokenizer,
    SentencePieceUnigramTokenizer,
)

from bimpm_runtime.text.pieces import PieceSplitter
from tests.support import SAMPLE

KINDS = BertWordPieceTokenizer, ByteLevelBPETokenizer, SentencePieceUnigramTokenizer
WORDS = st.sampled_from(["How", "is", "it's", "wifi?", "(a)", "Café", "猫は", "12.5", "x" * 150])


@pytest.fixture(scope="module", params=KINDS)
def tokenizer(request):
    made, lines = request.param(), (SAMPLE / "dev.tsv").read_text().splitlines()
    unknown = (
        {"unk_token": "<unk>", "special_tokens": ["<unk>"]} if request.param is KINDS[2] else {}
    )
    made.train_from_iterator(lines, vocab_size=400, show_progress=False, **unknown)
    return made, PieceSplitter(made.to_str())


@given(st.lists(WORDS), st.sampled_from([" ", "\t \n", "\u00a0"]))
def test_pieces_are_those_of_the_whole_text_however_it_is_spaced(tokenizer, words, space):
    made, splitter = tokenizer
    ids = made.encode(" ".join(words), add_special_tokens=False).ids
    assert splitter.split(space.join(words) + space) == tuple(map(made.id_to_token, ids))
