"""Sends the documents that instructions, agents, commands and skills plainly order read.

A plain order is the first sentence of a paragraph or list item that says to read or load a
document, outside a table and under no condition. Any other named document is only offered.
"""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from isdlc_cache.base import files, globs
from isdlc_cache.base.errors import Problem
from isdlc_cache.base.text import canonical, without_frontmatter
from isdlc_cache.context import audience, references
from isdlc_cache.context.catalog import MAIN, Suggestion
from isdlc_cache.context.door import DOCUMENTS, is_document
from isdlc_cache.context.instruction_files import LOADED_BY
from isdlc_cache.context.items import ALL, Audience
from isdlc_cache.sources.builder import CatalogBuilder

# Each path in a sentence is replaced by this character, so that its dots end no sentence.
_PLACE = "\0"
_ENDING = "|".join(ending[1:] for ending in DOCUMENTS)
_IN_PATH = r"\w~$@.{}<>\[\]*/\\-"
_HAS_PATH = re.compile(rf"(?i)\.(?:{_ENDING})\b")
_PATH = re.compile(
    r"\[[^\[\]\n]{0,200}\]\(<?(?P<link>[^()<>\n]{1,200}?)>?(?: \"[^\"\n]*\")?\)"
    rf"|(?P<quote>[`\"'])(?P<quoted>(?:[^`\"'\s]{{1,200}} ){{0,4}}?[^`\"'\s]{{0,200}}\.\w+)"
    r"(?:[#:][\w-]+)?(?P=quote)"
    rf"|(?<![{_IN_PATH}])(?P<bare>[{_IN_PATH}]{{0,200}}\.(?i:{_ENDING}))(?![\w/]|\.\w)"
)
_ITEM = re.compile(r"(\s*)(?:[-*+]|(\d+[a-z]?[.)]))\s+")
_HEADING = re.compile(r"(#+) ")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;](?:\s|$)")

_ORDER = re.compile(
    r"\W*(?:(?:important|critical|mandatory|required|step \d+)\W+)?(?:before [^,\0]*, )?"
    r"(?:(?:always|first|then|also|please|now|you|must|carefully|(?:make|be) sure to)\W+)*"
    r"(?:read|load|(?:start|begin) by reading)\b(?!-)(?: and \w+(?= \0))?"
)
_READING_LIST = re.compile(r"\W*(?:required|mandatory) reading\W*$")
# What follows the verb when it means the whole list below, and not a choice from it.
_MEANS_LIST = re.compile(r"^\W*(?:\w+\b\W*){0,2}$|\b(?:these|following|all|below|in order)\b")
_CONDITION = re.compile(
    r"\b(?:if|when|whenever|unless|only|or|either|optional(?:ly)?|on[- ]demand|needed|necessary"
    r"|relevant|applicable|appropriate|matching|depending|based on|in case|e\.g|for example"
    r"|for (?:more|details))\b|^\W*for\b"
)
# These look like conditions, but always hold for a file that exists.
_NO_CONDITION = re.compile(r"if (?:it |they )?(?:exists?|is present|present)|when invoked")
# In a project's instructions, which serve every task, "before" names the task that needs a file.
_BEFORE_ONE_TASK = re.compile(r"\bbefore (?!(?:you |doing |making )?(?:start|begin|any))")
# What may stand before a path that is the verb's object, as in "read the house rules in PATH".
_OBJECT = r"\W*(?:(?:the|every|all|both|file) )*(?:%s(?:[\w'-]+ ){0,4}[\w'-]+(?: in| at|[:(]| \())?"
_FIRST_OBJECT = re.compile(_OBJECT % "" + r"[^\w\0]*\0")
_NEXT_OBJECT = re.compile(_OBJECT % "the " + r"[^\w\0]*\0")

# A longer block is cut, which bounds the work of the patterns.
_LONGEST = 4_000


class Mention(NamedTuple):
    """A document's path as the text writes it, and the paragraph or item that has it."""

    written: str
    line: int
    text: str
    is_order: bool


class _TextBlock(NamedTuple):
    """A heading, a paragraph, a list item or a table row, on one line."""

    kind: str
    line: int
    text: str
    # A block lies within the nearest earlier one that has a lower depth.
    depth: int


def find(text: str, *, serves_every_task: bool = False) -> list[Mention]:
    if not _HAS_PATH.search(text):
        return []
    mentions = []
    above: list[_TextBlock] = []
    for block in _blocks(text.replace(_PLACE, "")):
        while above and above[-1].depth >= block.depth:
            above.pop()
        if _HAS_PATH.search(block.text):
            ordered = _count_ordered(block, above)
            if ordered and _is_conditional(block, above, serves_every_task):
                ordered = 0
            for number, match in enumerate(_PATH.finditer(block.text)):
                if is_document(written := _written(match)):
                    mentions.append(Mention(written, block.line, block.text, number < ordered))
        above.append(block)
    return mentions


def may_be_missing(mention: Mention) -> bool:
    """Check whether an order itself allows for a document that does not exist."""
    return bool(_NO_CONDITION.search(mention.text.lower()))


def _count_ordered(block: _TextBlock, above: list[_TextBlock]) -> int:
    """Count the paths that a plain order covers. They are always the block's first ones."""
    if block.kind in ("row", "heading"):
        return 0
    sentence = _sentences(block)[0]
    order = _ORDER.match(sentence)
    if not order and block.kind == "step":
        # A numbered step may have a title. Before a bullet's colon there is often a condition.
        sentence = re.sub(r"^[\w ]+: ", "", sentence)
        order = _ORDER.match(sentence)
    if order:
        return _count_objects(sentence[order.end() :])
    is_listed = block.kind != "paragraph" and above and _introduces_reading(above[-1])
    if is_listed and re.match(r"[^\w\0]*\0", sentence):
        return _count_objects(sentence)
    return 0


def _count_objects(text: str) -> int:
    """Count paths for as long as each is an object of the verb, unlike "and ignore PATH"."""
    count = 0
    for number, clause in enumerate(re.split(r",|\band\b|\bthen\b", text)):
        if _PLACE not in clause:
            continue
        if not (_NEXT_OBJECT if number else _FIRST_OBJECT).match(clause):
            break
        count += 1
        if clause.count(_PLACE) > 1:
            break
    return count


def _introduces_reading(block: _TextBlock) -> bool:
    first, *others = _sentences(block)
    if any(others):
        return False
    if _READING_LIST.match(first):
        return True
    order = _ORDER.match(first)
    return bool(order and block.kind != "heading" and _MEANS_LIST.search(first[order.end() :]))


def _is_conditional(block: _TextBlock, above: list[_TextBlock], serves_every_task: bool) -> bool:
    """Look for a condition in the order, in what introduces it, and in its headings."""
    texts = [_sentences(block)[0]]
    for outer in above:
        texts += _sentences(outer)
    for text in texts:
        if _CONDITION.search(_NO_CONDITION.sub("", text)):
            return True
        if serves_every_task and _BEFORE_ONE_TASK.search(text):
            return True
    return False


def _sentences(block: _TextBlock) -> list[str]:
    """Return a block's sentences in lower case, without emphasis, and with each path replaced."""
    text = _PATH.sub(_PLACE, block.text).replace("*", "").replace("__", "").lower()
    return _SENTENCE_END.split(text)


def _written(match: re.Match[str]) -> str:
    """Return the path that matched, or "" for an address or a pattern with a blank to fill."""
    path = match["quoted"] or match["bare"] or match["link"].partition("#")[0].replace("%20", " ")
    path = re.sub(r"^(?:\*+(?![*./])|\[(?!.*\]))?@?", "", path).strip()
    without_variable = re.sub(r"^\$\{?(?:HOME|CLAUDE_\w+)\}?/", "", path)
    return "" if re.search(r"//|[{}<>$]|^\.\w+$", without_variable) else path


def _blocks(text: str) -> Iterator[_TextBlock]:
    """Yield a text's blocks. Its header, its comments and its code fences have none."""
    body = without_frontmatter(text)
    first_line = 1 + text.count("\n") - body.count("\n")
    body = re.sub(r"(?s)<!--.{0,5000}?-->", lambda found: "\n" * found[0].count("\n"), body)
    block, fence = None, ""
    for number, line in enumerate([*body.split("\n"), ""], first_line):
        words = line.strip().lstrip("> ")
        if fence or words.startswith(("```", "~~~")):
            fence = _fence_after(words, fence)
            words = ""
        begun = _new_block(number, line, words)
        if block and begun and begun.kind == "paragraph" and _goes_on(block):
            block = block._replace(text=f"{block.text} {words}"[:_LONGEST])
            continue
        if block:
            yield block
        block = begun


def _goes_on(block: _TextBlock) -> bool:
    """Check whether the next line is part of the block. Orders are often one to a line."""
    is_whole_order = block.text.endswith(".") and _ORDER.match(block.text.lower())
    if block.kind != "paragraph" or not is_whole_order:
        return block.kind not in ("row", "heading")
    first, *others = _sentences(block)
    return any(others) or bool(_CONDITION.search(first))


def _fence_after(words: str, fence: str) -> str:
    """Return the marks of the fence that is open after this line, or ""."""
    if not fence:
        return words[: len(words) - len(words.lstrip(words[0]))]
    return "" if words.startswith(fence) and not words.strip(fence[0]) else fence


def _new_block(number: int, line: str, words: str) -> _TextBlock | None:
    """Begin a block. Headings are outermost, then paragraphs, then items by their indentation."""
    if re.fullmatch(r"(?:</?\w[^<>]*>)?", words):
        return None
    if heading := _HEADING.match(words):
        return _TextBlock("heading", number, words[heading.end() : _LONGEST], len(heading[1]) - 100)
    indent = len(line) - len(line.lstrip())
    if item := _ITEM.match(line):
        text = line[item.end() : _LONGEST].rstrip()
        return _TextBlock("step" if item[2] else "bullet", number, text, 2 * indent + 1)
    kind = "row" if words.startswith("|") else "paragraph"
    return _TextBlock(kind, number, words[:_LONGEST], 2 * indent)


# In characters: all that orders bring to one recipient.
MAX_TOTAL = 24_000
MAX_MATCHES = 8
_MOST_QUOTED = 200


class _Named(NamedTuple):
    """A document that a recipient's own text names."""

    # `main`, an agent's name or `/command`, and the file that speaks to it.
    recipient: str
    source: str
    path: str
    mention: Mention


def add(builder: CatalogBuilder) -> None:
    """Add the ordered documents as items, and the other named ones as suggestions."""
    sources = builder.sources
    totals: Counter[str] = Counter()
    readers: dict[str, list[str]] = {}
    for named in _lacking(builder):
        name, path = named.recipient, named.path
        if not named.mention.is_order:
            if not sources.why_refused(path) and not any(_client_loads(builder, named)):
                _offer(builder, named, "no plain order says to read it")
        elif not sources.watch(path):
            problem = Problem(path, "it does not exist", "Restore the file, or correct the path.")
            builder.refuse(problem, named.source, name)
        elif refusal := sources.why_refused(path):
            builder.refuse(refusal, named.source, name)
        elif (length := sources.peek(path, "length", len)) is None:
            problem = Problem(path, "it cannot be read as UTF-8 text", "Save it as UTF-8.")
            builder.refuse(problem, named.source, name)
        elif all(_client_loads(builder, named)):
            readers.setdefault(path, []).append(name)
        elif totals[name] + length > MAX_TOTAL:
            _offer(builder, named, f"orders bring a reader at most {MAX_TOTAL:,} characters")
        else:
            totals[name] += length
            readers.setdefault(path, []).append(name)
    builder.require(readers, "it is told to read it")


def _lacking(builder: CatalogBuilder) -> Iterator[_Named]:
    """Yield each named document that its reader does not get in another way, the orders first."""
    strongest: dict[tuple[str, str], _Named] = {}
    for named in sorted(_named_documents(builder), key=lambda one: not one.mention.is_order):
        strongest.setdefault((named.recipient, named.path), named)
    builder.sources.door.prepare(path for _, path in strongest)
    audiences: dict[str, list[Audience]] = {}
    for item in builder.items:
        if item.is_whole:
            audiences.setdefault(item.path, []).append(item.audience)
    for (name, path), named in strongest.items():
        recipient, loaded = audience.LEAN_START, []
        if name.startswith("/"):
            recipient = audience.Recipient(commands=[name[1:].lower(), ALL])
            loaded = builder.commands[name[1:].lower()].inlined
        elif name != MAIN:
            recipient = audience.Recipient(agents=[canonical(name), ALL])
            loaded = builder.agent(name).preloaded
        is_sent = any(audience.includes(one, recipient) for one in audiences.get(path, ()))
        # A start in a subfolder drops the root file's imports, so an order for one still counts.
        may_drop = named.mention.is_order and posixpath.basename(path) not in LOADED_BY
        if not (is_sent or path in loaded) and (may_drop or not all(_client_loads(builder, named))):
            yield named


def _named_documents(builder: CatalogBuilder) -> Iterator[_Named]:
    instructions = [path for name in builder.clients for path in builder.native[name]]
    for name, paths in [(MAIN, instructions), *builder.definitions().items()]:
        parse = partial(find, serves_every_task=name == MAIN)
        for source in dict.fromkeys(paths):
            if name.lower() in builder.not_scanned or os.path.isabs(source):
                continue
            for mention in builder.parse_definition(source, "named documents", parse):
                for path in _locate(builder, source, mention):
                    yield _Named(name, source, path, mention)


def _locate(builder: CatalogBuilder, source: str, mention: Mention) -> list[str]:
    """Return the files that a mention means. One that is ordered read may be missing."""
    sources = builder.sources
    places = builder.places(mention.written, source)
    if any(references.is_withheld(place, builder.rules) for place in places):
        return []
    # Only an order is watched, so that editing a document that is not sent causes no rebuild.
    for place in places:
        if sources.is_file(place):
            return [files.name_as_saved(sources.root, place)] if place != source else []
    if not mention.is_order:
        return []
    for place in places:
        if matches := _matches(builder, place):
            return matches
        if sources.is_file(saved := files.name_as_saved(sources.root, place)):
            return [saved]
        # It is sent once it exists.
        sources.watch(place)
    # A bare name may be one of many, and a glob or a name in brackets is not one file's.
    is_exact = "/" in mention.written.split()[0] and not {"*", "["} & set(mention.written)
    return places[:1] if is_exact and not may_be_missing(mention) else []


def _matches(builder: CatalogBuilder, place: str) -> list[str]:
    """List the documents that a glob matches in one folder, unless they are many."""
    sources = builder.sources
    folder, pattern = posixpath.split(place)
    if "*" not in pattern or not folder or os.path.isabs(folder) or folder.startswith(".isdlc"):
        return []
    paths = []
    for name in sources.names(folder):
        path = f"{folder}/{name}"
        if globs.covers(sources.root, [place], path) and path not in builder.rules.only_by_name:
            paths.append(path)
    return paths if len(paths) <= MAX_MATCHES else []


def _client_loads(builder: CatalogBuilder, named: _Named) -> list[bool]:
    """Say, for each client that has the source, whether it loads the document by itself."""
    clients, native = builder.clients, builder.native
    keys = [name for name in clients if named.source.startswith(clients[name])] or [*clients]
    if named.recipient == MAIN:
        keys = [name for name in clients if named.source in native[name]]
    elif not named.recipient.startswith("/"):
        if builder.agent(named.recipient).omits_instructions:
            return [False]
        keys = list(map(audience.subagents_of, keys))
    return [named.path in native.get(key, ()) for key in keys] or [False]


def _offer(builder: CatalogBuilder, named: _Named, reason: str) -> None:
    line = f"{named.source}:{named.mention.line}: {named.mention.text[:_MOST_QUOTED]}"
    size = builder.sources.size(named.path)
    suggestion = Suggestion(named.path, [named.recipient], size, reason, line)
    builder.explanation.suggestions.append(suggestion)
