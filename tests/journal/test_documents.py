"""Documents that an earlier release stored must stay readable when a class gains a field."""

from dataclasses import MISSING, fields

import pytest

from archiver.journal.documents import FIELDS, stored_fields


@pytest.mark.parametrize("kind", FIELDS[1], ids=lambda kind: kind.__name__)
def test_a_field_that_format_1_lacks_has_a_default(kind):
    required = {field.name for field in fields(kind) if field.default is MISSING}
    assert required <= set(FIELDS[1][kind].split())
    assert set(stored_fields(kind)) <= {field.name for field in fields(kind)}
