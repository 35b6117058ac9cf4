"""The codes of the built-in checks, for checking a card."""

import re
from pathlib import Path

DEFINITION = re.compile(r'^(?:@check\(\s*|(?:CODE|MISCALIBRATION) = )"([a-z-]+)"', re.MULTILINE)


def check_codes() -> list[str]:
    """Read from the checks' source: importing them would keep a mistyped card waiting for pandas."""
    sources = (path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*/**/*.py")))
    return [code for source in sources for code in DEFINITION.findall(source)]
