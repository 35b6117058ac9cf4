"""Turns a document's drawings into pictures. They are printed as in the PDF, with its fonts, and then rasterised."""

import re
from collections.abc import Sequence
from html import unescape
from io import BytesIO
from typing import NamedTuple

import pypdfium2
from PIL import Image, ImageChops

from auditor.report.charts.canvas import WIDTH
from auditor.report.rendered import lay_out

PIXELS_PER_POINT = 3  # 216 dpi
# A drawing starts a page. Its panels are set as in style.css, and run over if they are many.
STYLE = f"""@page {{ size: {WIDTH}pt 760pt; margin: 0 }}
body {{ margin: 0; line-height: 0; font-family: "Auditor Text", "Auditor Symbols", Arial, sans-serif }}
section {{ break-before: page }}
.panel {{ display: inline-block; position: relative; vertical-align: top; break-inside: avoid }}
.across, svg {{ display: block }}
svg {{ width: 100% }}
section > svg {{ width: 100pt }}
section > img {{ max-width: 140pt; max-height: 30pt }}
.panel span {{ position: absolute; white-space: pre; font-size: 7.5pt; line-height: 1; transform-origin: 0 0 }}"""


class Raster(NamedTuple):
    png: bytes
    width: float  # points
    height: float
    alt: str


def pictures(drawings: Sequence[str]) -> list[list[Raster]]:
    """Return the pictures of each drawing: one, unless it is taller than a page."""
    sections = "".join(f'<section id="{place}">{markup}</section>' for place, markup in enumerate(drawings))
    document = lay_out(f"<html><head><style>{STYLE}</style></head><body>{sections}</body></html>")
    found: list[list[Raster]] = []
    with pypdfium2.PdfDocument(document.write_pdf()) as printed:
        for page, laid_out in zip(printed, document.pages, strict=True):
            if str(len(found)) in laid_out.anchors:
                found.append([])
            image = page.render(scale=PIXELS_PER_POINT).to_pil()
            if ink := ImageChops.invert(image).getbbox():
                markup = drawings[len(found) - 1]
                right = image.width if markup.startswith("<div") else ink[2]  # figures keep one scale and left edge
                found[-1].append(_picture(image.crop((0, 0, right, ink[3])), markup))
    return found


def _picture(image: Image.Image, markup: str) -> Raster:
    image.save(saved := BytesIO(), "PNG")
    alt = re.search(r'(?:<title>|\balt=")([^<"]*)', markup)
    width, height = (pixels / PIXELS_PER_POINT for pixels in image.size)
    return Raster(saved.getvalue(), width, height, " ".join(unescape(alt[1]).split()) if alt else "")
