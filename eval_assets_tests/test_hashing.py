import json

from hypothesis import given
from hypothesis import strategies as st

from eval_assets.core.hashing import digest

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=8
)


@given(st.dictionaries(st.text(), VALUES, max_size=4))
def test_a_hash_survives_storage_and_the_order_of_keys(value):
    assert digest(json.loads(json.dumps(dict(reversed(value.items()))))) == digest(value)


@given(st.lists(st.text(), min_size=2))
def test_a_hash_tells_where_one_text_ends_and_the_next_begins(texts):
    assert digest(texts) != digest([texts[0] + texts[1], *texts[2:]])


def test_hashes_are_those_that_stores_hold():
    # The start of: printf '{"a":[1,0.5,null],"b":"\\u00e9"}' | sha256sum
    assert digest({"b": "é", "a": (1, 0.5, None)}) == "0cd0283325957dc2"
