"""The documents' fonts. They come from Python packages and are embedded, so that no page depends on the machine."""

from base64 import b64encode
from collections.abc import Iterator, Mapping
from functools import cache
from html import unescape
from importlib.resources import files
from itertools import product
from typing import NamedTuple

import uharfbuzz as hb

# Custom family names, so that no installed font is used in their place. The style sheet has the same names.
TEXT, SYMBOLS = "Auditor Text", "Auditor Symbols"
FAMILIES = (TEXT, SYMBOLS, "Arial", "sans-serif")  # Arial has Arimo's widths, for programs that ignore embedded fonts
GENERATED = "0123456789 \xa0.…•◦▪-‐"  # text that CSS generates: page numbers, bullets and ellipses


class Face(NamedTuple):
    family: str
    bold: bool = False
    italic: bool = False

    @property
    def weight(self) -> int:
        return 700 if self.bold else 400


def with_fonts(html: str) -> str:
    """Return the page with the glyphs that it needs embedded in its head."""
    return _with_style(html, font_rules(html))


def with_linked_fonts(html: str) -> tuple[str, Mapping[str, bytes]]:
    """Return the page with links to its fonts, and the fonts by URL. WeasyPrint is slow to parse embedded ones."""
    fonts = {f"font:{place}": each for place, each in enumerate(_subsets(html, italics=True))}
    rules = "\n".join(_font_face_rule(face, url) for url, (face, _) in fonts.items())
    return _with_style(html, rules), {url: content for url, (_, content) in fonts.items()}


def _with_style(html: str, rules: str) -> str:
    return html.replace("</head>", f"<style>{rules}</style>\n</head>", 1)


def font_rules(markup: str, italics: bool = True) -> str:
    """Return `@font-face` rules that hold the glyphs of `markup`."""
    return "\n".join(
        _font_face_rule(face, f"data:font/ttf;base64,{b64encode(content).decode()}")
        for face, content in _subsets(markup, italics)
    )


def _subsets(markup: str, italics: bool) -> Iterator[tuple[Face, bytes]]:
    """Yield each face that `markup` needs, with its font. Letters that neither family has are left out."""
    remaining = set(map(ord, set(unescape(markup) + GENERATED)))
    for family in (TEXT, SYMBOLS):
        for bold, italic in product([False, True], [False, True] if italics else [False]):
            face = Face(family, bold, italic)
            if letters := remaining.intersection(_font(face).face.unicodes):
                yield face, _subset(face, letters)
        remaining.difference_update(_font(Face(family)).face.unicodes)


@cache
def advance(letter: str, bold: bool) -> float | None:
    """Return a letter's width in ems, or None if it comes from a font of the system."""
    for font in (_font(Face(family, bold)) for family in (TEXT, SYMBOLS)):
        if glyph := font.get_nominal_glyph(ord(letter)):
            return font.get_glyph_h_advance(glyph) / font.face.upem
    return None


@cache
def _font(face: Face) -> hb.Font:
    if face.family == TEXT:
        file = files("fontpkg_arimo") / "files" / f"Arimo{'-Italic' * face.italic}[wght].ttf"
    else:
        style = "Bold" * face.bold + "Oblique" * face.italic
        file = files("matplotlib") / "mpl-data/fonts/ttf" / f"DejaVuSans{style and '-'}{style}.ttf"
    font = hb.Font(hb.Face(file.read_bytes()))
    font.set_variations({"wght": face.weight})
    return font


def _font_face_rule(face: Face, url: str) -> str:
    return (
        f'@font-face {{ font-family: "{face.family}"; font-weight: {face.weight}; '
        f"font-style: {'italic' if face.italic else 'normal'}; src: url({url}); }}"
    )


def _subset(face: Face, letters: set[int]) -> bytes:
    """Return a static TrueType subset with these letters, without hinting, which differs between machines.

    WOFF would be smaller, but WeasyPrint writes a timestamp into it.
    """
    source, plan = _font(face).face, hb.SubsetInput()
    plan.unicode_set.update(letters)
    plan.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.NOTDEF_OUTLINE
    plan.pin_axis_location(source, "wght", face.weight)
    return hb.subset(source, plan).blob.data
