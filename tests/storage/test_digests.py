from ranpilot.storage.digests import without_prose

CODE = b'''"""A module."""

def gain(x):
    """Return the gain."""
    return 2 * x  # doubled
'''


def test_only_a_change_to_what_is_computed_changes_a_codes_digest():
    reworded = CODE.replace(b"Return the gain", b"Double it").replace(b"# doubled", b"").replace(b"\n\n", b"\n\n\n")
    assert without_prose(reworded) == without_prose(CODE) != without_prose(CODE.replace(b"2 *", b"3 *"))
