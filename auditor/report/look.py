"""The paper size, colour, confidentiality mark and logo of a document."""

import re
from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

from auditor.card.schema import Appearance
from auditor.errors import InputError

BLUE = "#1f5fb0"
DARKEST_BACKGROUND = "#f3f5f9"  # the darkest background behind coloured text
LEAST_CONTRAST = 4.5  # WCAG 2, level AA
LOGO_NAMES = ("logo.svg", "logo.png", "logo.jpg", "logo.jpeg")
LOGO_PIXELS = (1200, 300)  # about 600 dpi in print
LARGEST_SVG = 1_000_000  # bytes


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
    return Look(appearance.paper or "a4", appearance.colour, appearance.mark, logo_data_url(logo) if logo else None)


def _luminance(channels: bytes) -> float:
    """Return the relative luminance of sRGB channels, as WCAG 2 defines it."""
    linear = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in (each / 255 for each in channels))
    return sum(weight * each for weight, each in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


EXTERNAL_REFERENCE = re.compile(r"""(?:href=|url\()\s*+["']?+(?!#|data:)|@import""")


def logo_data_url(logo: Path) -> str:
    """Return a logo as a `data:` URL, so that the document refers to nothing outside itself."""
    from PIL.Image import DecompressionBombError

    try:
        kind, content = ("svg+xml", _read_svg(logo)) if logo.suffix.lower() == ".svg" else ("png", _read_bitmap(logo))
    except (OSError, ElementTree.ParseError, DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or of another kind"
        raise InputError(f"{logo}: this logo cannot be read ({cause}). Give a PNG, JPEG or SVG file.") from None
    return f"data:image/{kind};base64,{b64encode(content).decode()}"


def _read_bitmap(logo: Path) -> bytes:
    """Return a PNG or JPEG as a small, upright RGBA PNG without metadata."""
    from PIL import Image, ImageOps

    with Image.open(logo, formats=["PNG", "JPEG"]) as opened:
        picture = ImageOps.exif_transpose(opened).convert("RGBA")
    picture.thumbnail(LOGO_PIXELS)
    picture.save(saved := BytesIO(), "PNG", icc_profile=None)
    return saved.getvalue()


def _read_svg(logo: Path) -> bytes:
    """Return an SVG file's content. Refuse one that is too large or has external references."""
    if logo.stat().st_size > LARGEST_SVG:
        raise InputError(f"{logo}: an SVG logo may have {LARGEST_SVG:,} bytes at most. Save it as a PNG file.")
    drawing = ElementTree.parse(logo).getroot()
    if drawing.tag != "{http://www.w3.org/2000/svg}svg":
        raise ElementTree.ParseError
    for picture in drawing.iterfind(".//{*}image"):
        picture.set("image-rendering", "crisp-edges")  # PDF/A forbids smoothing
    if EXTERNAL_REFERENCE.search(text := ElementTree.tostring(drawing, "unicode")):
        raise InputError(f"{logo}: this logo refers to another file or an address. Save it as a PNG file.")
    return text.encode()
