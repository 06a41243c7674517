"""Parses CommonMark's block structure, in time that is linear in the text.

Inline rules and link definitions are off, since goal text is passed on as it was written. HTML
other than a closed comment is text, so that a note which begins with `<pre>` hides nothing.
"""

import re
from bisect import bisect_right
from collections import defaultdict

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.token import Token

# Deeper markers are text. At its own limit the parser would drop the rest of the file.
_MAX_LEVEL = 40
_MAX_LAZY_LINES = 20
_INTERRUPTS = ["paragraph", "reference", "blockquote"]
_INLINE_MARK = re.compile(r"\\.|`+|<!--")


def parse(text: str) -> list[Token]:
    parser = MarkdownIt("commonmark", {"maxNesting": 2 * _MAX_LEVEL})
    parser.disable(["inline", "text_join", "reference"])
    parser.block.ruler.at("list", _list, {"alt": _INTERRUPTS})
    parser.block.ruler.at("blockquote", _quote, {"alt": [*_INTERRUPTS, "list"]})
    parser.block.ruler.at("html_block", _comment, {"alt": _INTERRUPTS})
    return parser.parse(text, {"last_comment_end": text.rfind("-->")})


def without_comments(text: str, *, has_code: bool = True) -> str:
    """Remove a block's HTML comments, but keep their line ends and anything in a code span."""
    last_end = text.rfind("-->")
    if last_end < 0:
        return text
    backticks = defaultdict(list)
    for run in re.finditer("`+", text if has_code else ""):
        backticks[len(run[0])].append(run.end())
    kept, start, position = [], 0, 0
    while mark := _INLINE_MARK.search(text, position, last_end + 2):
        position = mark.end()
        if mark[0] == "<!--":
            position = text.index("-->", mark.start() + 2) + 3
            kept += [text[start : mark.start()], "\n" * text.count("\n", mark.start(), position)]
            start = position
        elif mark[0].startswith("`"):
            ends = backticks[len(mark[0])]
            closing = bisect_right(ends, position)
            if closing < len(ends):
                position = ends[closing]
    return "".join([*kept, text[start:]])


def _list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if state.level >= _MAX_LEVEL and not silent:
        return False
    return rules_block.list_block(state, start, end, silent)


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    if silent or not _begins_with(state, start, ">"):
        return rules_block.blockquote(state, start, end, True)
    if state.level >= _MAX_LEVEL:
        return False
    # The rule looks ahead over unmarked lines, and would do so again for each quote among them.
    unmarked = start
    while unmarked < end and _begins_with(state, unmarked, ">"):
        unmarked += 1
    return rules_block.blockquote(state, start, min(end, unmarked + _MAX_LAZY_LINES), False)


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    is_closed = state.bMarks[start] < state.env["last_comment_end"]
    is_comment = _begins_with(state, start, "<!--")
    if is_comment and is_closed:
        return rules_block.html_block(state, start, end, silent)
    # A tag such as `</details>` opens no block here, but it still ends the paragraph above.
    return silent and not is_comment and rules_block.html_block(state, start, end, silent)


def _begins_with(state: StateBlock, line: int, mark: str) -> bool:
    return state.src.startswith(mark, state.bMarks[line] + state.tShift[line])
