"""Codes that a workbook stores as numbers and pads with zeros, such as 007. Calamine does not tell a cell's format."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree import ElementTree

_STYLES = "xl/styles.xml"
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|([-+()/ ])|0')
_ADDRESS = re.compile(r"([A-Z]+)\d+")


def padded_cells(archive: zipfile.ZipFile) -> Iterator[tuple[str, int, int, str]]:
    """The sheet, row, column and format of each cell whose format is one such as `000` or `"INV-"0000`."""
    if not (formats := _padding_styles(archive)):
        return
    for sheet, member in _sheet_files(archive).items():
        row = 0
        with archive.open(member) as file:
            for _, node in ElementTree.iterparse(file):
                if node.tag.endswith("}row"):
                    row = int(node.get("r", row + 1))  # a row or cell with no address follows the one before
                    for column, style in _styles_in(node):
                        if style in formats:
                            yield sheet, row - 1, column, formats[style]
                    node.clear()


def as_shown(number: int, form: str) -> str:
    parts = list(_FORMAT_PART.finditer(form))
    places = sum(part[0] == "0" for part in parts)
    digits = f"{number:0{places}}"
    spare = len(digits) - places  # digits with no place of their own go in the first
    slots = iter([digits[: spare + 1], *digits[spare + 1 :]])
    return "".join(next(slots) if part[0] == "0" else "".join(part.groups("")) for part in parts)


def _padding_styles(archive: zipfile.ZipFile) -> dict[str, str]:
    """Their number formats, by the style numbers that cells give."""
    if _STYLES not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read(_STYLES))
    named = {node.get("numFmtId"): node.get("formatCode", "") for node in styles.iterfind("{*}numFmts/{*}numFmt")}
    forms = (named.get(node.get("numFmtId"), "") for node in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(style): form for style, form in enumerate(forms) if "00" in form and not _FORMAT_PART.sub("", form)}


def _sheet_files(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    files = {link.attrib["Id"]: str(PurePosixPath("/xl", link.attrib["Target"]))[1:] for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    linked = {sheet.attrib["name"]: link for sheet in sheets for key, link in sheet.items() if key.endswith("}id")}
    return {name: files[link] for name, link in linked.items() if link in files}


def _styles_in(row: ElementTree.Element) -> Iterator[tuple[int, str]]:
    column = 0
    for cell in row:
        if address := _ADDRESS.fullmatch(cell.get("r", "")):
            column = sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(address[1][::-1]))
        else:
            column += 1
        yield column - 1, cell.get("s", "0")
