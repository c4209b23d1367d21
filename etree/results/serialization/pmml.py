"""The record inside an exported PMML file that lets ETree load the tree again."""

import base64
import hashlib
from xml.etree import ElementTree

from etree.errors import ETreeError

NAMESPACE = "http://www.dmg.org/PMML-4_4"
RECORD, DIGEST = "etree-result", "etree-model-digest"  # names of Extension elements
_EXTENSION = f"{{{NAMESPACE}}}Extension"


def compute_model_digest(root: ElementTree.Element) -> str:
    """Return a digest of the model that is independent of the layout of the file."""
    digest = hashlib.sha256()
    for tag in ("DataDictionary", "TreeModel"):
        for section in root.iterfind(f"{{{NAMESPACE}}}{tag}"):
            for element in section.iter():
                digest.update(ascii([element.tag, sorted(element.items()), len(element)]).encode())
                digest.update((element.text or "").strip().encode())
    return digest.hexdigest()


def extract_result_from_pmml(content: bytes, name: str) -> bytes:
    """Return the result file that the PMML document embeds."""
    try:
        root = ElementTree.fromstring(content)
        extensions = {element.get("name"): element.get("value", "") for element in root.iterfind(_EXTENSION)}
        record = base64.b64decode(extensions.get(RECORD, ""))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise ETreeError(f"{name} is damaged, or is not a saved result: {error}.") from None
    if not record:
        raise ETreeError(f"{name} is not a saved result. Of XML files, only ETree's own PMML can be loaded.")
    if extensions.get(DIGEST) != compute_model_digest(root):
        raise ETreeError(f"The model in {name} was changed after ETree wrote it. Export the tree again.")
    return record
