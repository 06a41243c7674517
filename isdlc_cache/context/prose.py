"""Finds the files that ordinary sentences name, and what each sentence says to do with them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from isdlc_cache.formats.text import without_frontmatter

READ, CONDITIONAL, NAMED, WRITE = "read", "conditional", "named", "write"
DOCUMENTS = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst", ".adoc")
DATA = (".json", ".yaml", ".yml", ".toml", ".csv", ".xml")

# Every word that the rule knows, as regular expressions.
WORDS = {
    "before an order": r"and|then|first|always|also|please|now|\w+ully|immediately|sure to"
    r"|(?:^\W{0,9}|you )(?:must|should|need to)|y|e|et|und|primero|siempre|сначала|и",
    # An order to read. It also holds for a list that follows.
    "read": "read|(?:start|begin) by reading|load|study|consult|skim"
    "|lee|leer|lea|leia|consulta|lis|lisez|lire|lies|lesen"
    r"|leggi|(?:про)?чит(?:ай|ать)\w*|прочти\w*|изучи\w*",
    # An order that holds only for a path right after it.
    "follow": r"check|review|follow|open|apply|obey|adhere to|comply with|familiari[sz]e \w+ with"
    "|sigue|revisa|siga",
    # An order that may stand anywhere in its sentence.
    "read anywhere": "(?:required|mandatory) reading|must[- ]read|must be read"
    "|(?:files|inputs) to read"
    "|read (?:it|them) (?:first|before|in full)|読み|読む|読ん|読め|읽|阅读|读取|閱讀|讀取"
    "|必読|必读|필독|숙지",
    "write": "(?:re|over)?writ(?:e|es|ing|ten)|updat(?:e|es|ing)|append|edit|save|record|log|add"
    r"|create|generate|mark|maintain|escrib\w+|escrito|actualiza|anota|atualiz\w+|обнови\w*"
    r"|запиши\w*",
    "write anywhere": "更新|追記|書き|記録|写入|记录|업데이트|갱신|기록|작성",
    "condition": r"if|when|whenever|unless|optional(?:ly)?|on[- ]demand|as (?:needed|necessary)"
    "|(?:where|as) (?:relevant|applicable|appropriate)|depending|in case|you (?:can|may)"
    "|for (?:more|details|example)|e\\.g|(?:do not|don't|never|no need to) (?:re-?)?(?:read|load)"
    "|(?:read|load|consult) (?:the |any )?(?:matching|relevant|appropriate|individual)"
    "|read (?:next|more)|only (?:now|then)"
    "|si|cuando|quando|wenn|falls|если|когда|при необходимости",
    "condition anywhere": "場合|必要に応じ|なら|경우|필요시|필요 시|다면|如果|按需|需要时",
    # These look like conditions, but always hold for a file that exists.
    "no condition": r"if (?:it |they |the file |one )?(?:exists?|is present|present|available)"
    r"|when(?: you are| you're)? (?:invoked|called|activated|started|spawned)"
    r"|when you (?:start|begin)|(?:check|see|determine) if|si existe",
}

# The patterns are compiled on first use, as most rebuilds reuse what they found before.
_PLACE = "\0"
# An order starts a clause. Elsewhere the same word is often a noun, as in "a code review".
_CLAUSE = rf"(?:^|[^\w\s'-]|\s-+\s|\b(?:{WORDS['before an order']})\b)[^\w\0]{{0,9}}"
# At most this many words stand between a verb and its path, or between two of its paths.
_NEAR = r"\b(?:[^\w\0]*(?:\w+\b[^\w\0]*){0,%d}\0)+$"
_READS = rf"(?i){_CLAUSE}(?:{WORDS['read']}){_NEAR % 8}"
_FOLLOWS = rf"(?i){_CLAUSE}(?:{WORDS['follow']}){_NEAR % 5}"
_WRITES = rf"(?i)(?:{_CLAUSE}|\b(?:to|I|you) )(?:{WORDS['write']}){_NEAR % 5}"
_READS_LIST = rf"(?i){_CLAUSE}(?:{WORDS['read']})\b|{WORDS['read anywhere']}"
_READS_ANYWHERE = rf"(?i){WORDS['read anywhere']}"
_WRITES_ANYWHERE = WORDS["write anywhere"]
_CONDITION = rf"(?i)\b(?:{WORDS['condition']})\b|{WORDS['condition anywhere']}"
# "For database work, read …" is a condition too, and so is a choice between two paths.
_CONDITION += r"|^\W*for (?!each|every|all)|\0\W{1,9}or\W{1,9}\0"
_NO_CONDITION = rf"(?i)\b(?:{WORDS['no condition']})\b"

_ENDING = "|".join(ending[1:] for ending in (*DOCUMENTS, *DATA))
_ENDING += "|py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|cs|cpp|c|h|php|sh|sql|css|html|pem|key|env"
_LETTER = r"A-Za-z0-9_À-ԯ"
_IN_PATH = rf"{_LETTER}~$@.{{}}<>\[\]*/\\-"
_PATH = (
    r"\[[^\[\]\n]{0,200}\]\(<?(?P<link>[^()<>\n]{1,200}?)>?(?: \"[^\"\n]*\")?\)"
    rf"|(?P<quote>[`\"])(?P<quoted>(?:[^`\"\s]{{1,200}} ){{0,4}}?[^`\"\s]{{0,200}}"
    rf"(?:\.(?i:{_ENDING})|/))(?:[#:][\w-]+)?(?P=quote)"
    rf"|(?<![{_IN_PATH}])(?P<bare>[{_IN_PATH}]{{0,200}}\.(?i:{_ENDING}))(?![{_LETTER}/]|\.\w)"
)
# An address, a blank to fill as in `{name}.md` or `FEATURE_DIR/a.md`, or only a file's ending.
_NO_PATH = r"//|[{}<>\[\]$]|^[A-Z]+_[A-Z_]+/|^\.\w+$(?<!\.env)"
_MAY_HAVE_PATH = rf"\.(?i:{_ENDING})(?![a-z])|/`"
_MARKER = r"(\s*)(?:[-*+]|\d+[a-z]?[.)]|\d+\.\d+\.?|(?=\|))\s*(?:(?<=\s)|(?=\|))"
_FENCE = r"\n[ \t>]*(```+|~~~+).*(?:\n|\Z)(?:.*\n)*?(?:[ \t>]*\1.*|.*\Z)"
_FENCED_PATH = r"(?i)\n *(?:(?:cat|read|[-*]) +)?(\S{1,200}\.\w+) *(?:#.*)?(?=\n)"
_SENTENCE_END = r"(?<!e\.g)(?<!i\.e)[.!?;]\**\s+|。"
# A sentence is cut here and a block at ten times this, which bounds the work of the patterns.
_LONGEST = 400


class _Block(NamedTuple):
    """A paragraph, a list item or a table row, on one line."""

    text: str
    # Its heading, then the paragraph and the list items that introduce it.
    above: list[str]
    is_item: bool


def find(text: str) -> list[tuple[str, str]]:
    """Return each path in a Markdown text with READ, CONDITIONAL, NAMED or WRITE."""
    found = []
    for block in _blocks(text.replace(_PLACE, "")):
        paths = (_written(match) for match in re.finditer(_PATH, block.text))
        sentences = re.split(_SENTENCE_END, re.sub(_PATH, _PLACE, block.text))
        for number, sentence in enumerate(sentences):
            for place in re.finditer(_PLACE, sentence):
                if path := next(paths):
                    found.append((path, _action(sentence, place.end(), block, number == 0)))
    # Other files matter only if they are to be read.
    kept = (one for one in found if one[1] in (READ, CONDITIONAL) or is_document(one[0]))
    return list(dict.fromkeys(kept))


def is_document(path: str) -> bool:
    return path.lower().endswith(DOCUMENTS)


def _action(sentence: str, end: int, block: _Block, is_first: bool) -> str:
    """Decide what a sentence says to do with the path that ends at `end`."""
    # The paths of a list all have the verb of the first, so they count as one.
    before = re.sub(r"\0\W*\0", _PLACE, sentence[max(0, end - _LONGEST) : end])
    sentence = before + sentence[end : end + _LONGEST]
    if re.search(_WRITES, before) or re.search(_WRITES_ANYWHERE, sentence):
        return WRITE
    is_read = bool(re.search(_READS, before) or re.search(_FOLLOWS, before))
    is_read = is_read or bool(re.search(_READS_ANYWHERE, sentence))
    # A list item that is little more than a path takes its verb from what introduces the list.
    if block.is_item and is_first and len(re.findall(r"\w+", before)) <= 4:
        is_read = is_read or any(re.search(_READS_LIST, lead) for lead in block.above[-2:])
    if not is_read:
        return NAMED
    for text in (sentence, *block.above):
        if re.search(_CONDITION, re.sub(_NO_CONDITION, "", text)):
            return CONDITIONAL
    return READ


def _written(match: re.Match[str]) -> str:
    """Return the path that matched, or "" for an address or a pattern with a blank to fill."""
    path = match["quoted"] or match["bare"] or match["link"].partition("#")[0].replace("%20", " ")
    path = re.sub(r"^(?:\*+(?![*./])|\[)?@?", "", path).strip()
    without_variable = re.sub(r"^\$\{?(?:HOME|CLAUDE_\w+)\}?/", "", path)
    return "" if re.search(_NO_PATH, without_variable) else path


def _blocks(text: str) -> Iterator[_Block]:
    """Yield the blocks of a Markdown text that may have a path, outside its header and comments."""
    text = re.sub(r"(?s)<!--.{0,5000}?-->", "", without_frontmatter(text))
    text = re.sub(_FENCE, _listed_paths, f"\n{text}")
    has_path = re.compile(_MAY_HAVE_PATH).search
    for section in filter(has_path, re.split(r"\n#+ ", text)):
        heading, _, body = section.partition("\n")
        paragraph = ""
        # The list items that are open, with their indentation.
        items: list[tuple[int, str]] = []
        for indent, line in [(None, heading), *_joined_lines(body)]:
            items = [item for item in items if indent is not None and item[0] < indent]
            if has_path(line):
                leads = [paragraph, *(lead for _, lead in items)] if indent is not None else []
                above = [heading, *map(_last_sentence, filter(None, leads))]
                yield _Block(line[: 10 * _LONGEST], above, indent is not None)
            if indent is not None:
                items.append((indent, line))
            else:
                paragraph = line if line.endswith((":", "\uff1a", "*")) else ""


def _listed_paths(fence: re.Match[str]) -> str:
    """Turn the lines of a fence that are only a path into a list. The rest is an example."""
    paths = re.findall(_FENCED_PATH, fence[0])
    return "".join(f"\n{' ' * 40}- {path}" for path in paths) + "\n"


def _last_sentence(text: str) -> str:
    return re.split(_SENTENCE_END, text[-_LONGEST:])[-1]


def _joined_lines(text: str) -> Iterator[tuple[int | None, str]]:
    """Yield each paragraph and list item on one line. Only an item has an indentation."""
    match_marker = re.compile(_MARKER).match
    indent: int | None = None
    lines: list[str] = []
    for line in [*text.split("\n"), ""]:
        stripped = line.strip().lstrip("> ")
        marker = match_marker(line)
        if lines and (marker or not stripped or stripped[0] == "<"):
            yield indent, " ".join(lines)
            lines = []
        if marker:
            indent, lines = len(marker[1]), [line[marker.end() :].rstrip()]
        elif stripped:
            if not lines:
                # An indented paragraph belongs to the list item above it.
                indent = len(line) - len(line.lstrip()) or None
            lines.append(stripped)
