import os

import pytest


def require(found, what):
    """Skip a test for want of a system package, except in CI, which installs them."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; `make test-tools` installs it")
