"""XML for the formats that are written in it."""

import re
from xml.etree.ElementTree import Element, indent, tostring

from lookonce.errors import DatasetError

_NOT_XML = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


def xml_text(root: Element) -> str:
    indent(root)
    text = tostring(root, "unicode") + "\n"
    if bad := _NOT_XML.search(text):
        raise DatasetError(
            f"XML cannot hold the character {bad[0]!r}; rename the class that has it"
        )
    return text
