"""Reads a logo file as a `data:` URL."""

import re
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from xml.etree import ElementTree

from auditor.errors import InputError

LOGO_PIXELS = (1200, 300)  # about 600 dpi in print
LARGEST_SVG = 1_000_000  # bytes
EXTERNAL_REFERENCE = re.compile(r"""(?:href=|url\()\s*+["']?+(?!#|data:)|@import""")


def embedded(logo: Path) -> str:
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
