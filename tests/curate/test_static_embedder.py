import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from callwright.embed import load_embedder
from callwright.embed.vectors import unit

PIECES = ("the", "Weather", " ", " ", "\n", "▁", "<", "<s>", "</s>", "<unk>", "<0x0A>", "é", "天🌊")


@settings(deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
@example("")
def test_tokenising_word_by_word_gives_the_tokenizers_own_vector(text):
    embedder = load_embedder()
    ids = embedder._tokenizer.encode(text, add_special_tokens=False).ids
    expected = unit(embedder._table[ids].sum(axis=0, keepdims=True))
    assert np.array_equal(embedder.embed([text]), expected)
