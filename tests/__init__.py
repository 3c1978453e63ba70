"""One folder for each package of the source. As packages, they cannot hide a library."""

import pytest

pytest.register_assert_rewrite("tests.support")
