"""Recognises this tool's files where no manifest lists them: they were copied without it, or come from 0.2.0."""

import re
from collections.abc import Callable
from io import BytesIO
from pathlib import PurePath

Recogniser = Callable[[str, bytes], bool]  # given a file's name and content

# How each kind of file starts.
SIGNATURES = {
    ".html": rb'\s*<!DOCTYPE html>.{0,999}<meta name="generator" content="auditor">',
    ".json": rb'\{"format":1,"(provenance|old)":|\{\s+"bomFormat": "CycloneDX",.{0,400}"name": "auditor",',
    ".md": rb"## .{0,9999}\n\*\*Comparable\?\*\* ",
    ".xml": rb'<\?xml [^>]*>\s+<testsuites tests="\d+" failures="\d+" errors="\d+" (skipped="\d+" )?time="0" name=',
    ".csv": rb"\xef\xbb\xbf(metric,dataset,subject,group_by|code,severity,title,message|code,section,question,status"
    rb"|metric,group_by,group,at|against,metric,at,test|code,title,message,answered_by),",
    ".svg": rb'<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 [^>]*><title>[^<]*</title><desc>',
}


def has_signature(name: str, content: bytes) -> bool:
    if (suffix := PurePath(name).suffix.lower()) == ".pdf":
        return _is_own_pdf(content)
    return suffix in SIGNATURES and re.match(SIGNATURES[suffix], content, re.DOTALL) is not None


def _is_own_pdf(content: bytes) -> bool:
    """A program that signs or annotates a PDF appends a revision to it, or else names itself as its producer."""
    from pypdf import PdfReader

    if not content.startswith(b"%PDF") or content.count(b"%%EOF") != 1:
        return False
    try:
        about = PdfReader(BytesIO(content), strict=True).metadata
    except Exception:  # pypdf raises many kinds for a damaged file
        return False
    return about is not None and about.creator == "auditor" and str(about.producer).startswith("WeasyPrint")
