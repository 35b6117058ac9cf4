"""The paper size, colour, confidentiality mark and logo of a document."""

from dataclasses import dataclass
from pathlib import Path

from auditor.card.appearance import Appearance
from auditor.report.logo import embedded

BLUE = "#1f5fb0"
DARKEST_BACKGROUND = "#f3f5f9"  # the darkest background behind coloured text
LEAST_CONTRAST = 4.5  # WCAG 2, level AA
LOGO_NAMES = ("logo.svg", "logo.png", "logo.jpg", "logo.jpeg")


@dataclass(frozen=True)
class Look:
    paper: str = "a4"
    colour: str | None = None
    mark: str | None = None
    logo: str | None = None  # a data: URL

    @property
    def ink(self) -> str:
        """The colour, darkened until text in it has the contrast that WCAG requires."""
        channels = bytes.fromhex((self.colour or BLUE)[1:])
        lightest = (_luminance(bytes.fromhex(DARKEST_BACKGROUND[1:])) + 0.05) / LEAST_CONTRAST - 0.05
        while _luminance(channels) > lightest:
            channels = bytes(int(0.97 * channel) for channel in channels)
        return f"#{channels.hex()}"


PLAIN = Look()


def look_of(appearance: Appearance, templates: Path | None = None, logo: Path | None = None) -> Look:
    """Return the look for the card's settings.

    The logo never comes from the card: it is the given file, or else a logo file in `templates`.
    """
    if logo is None and templates is not None:
        logo = next((templates / name for name in LOGO_NAMES if (templates / name).is_file()), None)
    return Look(appearance.paper or "a4", appearance.colour, appearance.mark, embedded(logo) if logo else None)


def _luminance(channels: bytes) -> float:
    """Return the relative luminance of sRGB channels, as WCAG 2 defines it."""
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in (each / 255 for each in channels))
    return sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear, strict=True))
