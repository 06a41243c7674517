"""The markers in the text that we send: message tags and section delimiters.

A tag such as `[isdlc part 2, id 1a2b3c4d]` opens each message. It lets a later hook tell from the
transcript what was already sent, and lets the model tell which text is current.
"""

import re
import zlib
from collections.abc import Sequence

from isdlc_cache.base.program import AGENT

GOAL = "goal"
WORKFLOW = "workflow"
RECOVERY_ADVICE = f"For a missing section or piece, run `{AGENT} cache show SECTION --page 1`."
_TAG = r"\[isdlc (part \d+|goal|workflow|instructions \w+), id ([0-9a-f]{8})\]"
_MESSAGE_START = r"\[isdlc (?:part|goal|workflow|share|instructions)\b"
_LOOKALIKE = (
    r"<(?=!--\s{0,40}(?:/\s{0,40})?(?:SECTION:|SESSION CACHE:))"
    r"|\[(?=isdlc (?:part|brief|goal|workflow|share|page|instructions)\b)"
)


def tag(name: str, text: str, earlier: Sequence[str], note: str = "") -> str:
    """Put a tag on `text`. Return "" if it is the latest version that was sent `earlier`."""
    identifier = checksum(text)
    if earlier and earlier[-1] == identifier:
        return ""
    if earlier:
        # The number keeps a reverted edit from being dropped by the client as a repeat.
        note += f" Revision {len(earlier) + 1}: this replaces all earlier text of {name}."
    return f"[isdlc {name}, id {identifier}]{note}\n{text}"


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def label_parts(parts: Sequence[str], already_sent: Sequence[str]) -> list[str]:
    """Tag the parts, and return those that are missing or outdated in the texts already sent."""
    earlier = identifiers(already_sent)
    texts = {f"part {number}": text for number, text in enumerate(parts, 1)}
    for name in sorted(earlier):
        if name.startswith("part"):
            texts.setdefault(name, "This part is now empty.")
    # The count lets the model see that a part was lost on the way.
    count = f" One of {len(parts)}."
    tagged = (tag(name, text, earlier.get(name, []), count) for name, text in texts.items())
    return list(filter(None, tagged))


def label_command_parts(parts: Sequence[str], note: str = "") -> list[str]:
    return [f"[isdlc share {n} of {len(parts)}]{note}\n{text}" for n, text in enumerate(parts, 1)]


def command_deliveries(texts: Sequence[str]) -> list[str]:
    """Join the parts that each command sent, oldest first."""
    deliveries, missing = [], 0
    for text in texts:
        if match := re.match(r"\[isdlc share \d+ of (\d+)\]", text):
            if not missing:
                deliveries.append("")
                missing = int(match[1])
            deliveries[-1] += text
            missing -= 1
    return deliveries


def identifiers(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the IDs under which each tagged text was sent, by its name and oldest first."""
    found: dict[str, list[str]] = {}
    for text in texts:
        # A client with no size limit gets several messages as one text.
        for name, identifier in re.findall(_TAG, text):
            found.setdefault(name, []).append(identifier)
    return found


def versions_of_parts(texts: Sequence[str]) -> list[list[str]]:
    """Group the texts of the startup context by the part that each is a version of."""
    versions: dict[str, list[str]] = {}
    for text in texts:
        if match := re.match(_TAG, text):
            versions.setdefault(match[1], []).append(text)
    return list(versions.values())


def split_messages(joined: str) -> list[str]:
    """Split one hook's output into our messages, for a client that gets them as one text."""
    texts = re.split(rf"\n\n(?={_MESSAGE_START})", joined)
    return [text for text in texts if re.match(_MESSAGE_START, text)]


def is_first_part(text: str) -> bool:
    return text.startswith("[isdlc part 1,")


def name_current(messages: str) -> str:
    """Tell the model which IDs are current, where its earlier messages cannot be looked up."""
    current = ", ".join(map(" ".join, re.findall(_TAG, messages)))
    return (
        f"Of the isdlc parts and goals in this conversation, only these ids are current:"
        f" {current or 'none'}. Ignore every other: it was edited, withdrawn or closed."
    )


def extract_sections(text: str) -> dict[str, list[str]]:
    """Return the bodies of the delimited pieces in `text`, by section name."""
    pieces: dict[str, list[str]] = {}
    for match in re.finditer(r"(?s)<!-- SECTION: (\w+) -->\n(.*?)\n<!-- /SECTION: \1 -->", text):
        pieces.setdefault(match[1], []).append(match[2])
    return pieces


def escape_markers(text: str) -> str:
    """Escape Markdown that looks like a marker, by writing its first character as an entity."""
    return re.sub(_LOOKALIKE, lambda match: {"<": "&lt;", "[": "&#91;"}[match[0]], text)


def escape_markers_in_json(text: str) -> str:
    """Escape JSON text that looks like a marker, without changing its value."""
    return re.sub(_LOOKALIKE, lambda match: f"\\u{ord(match[0]):04x}", text)
