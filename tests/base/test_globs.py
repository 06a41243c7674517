import pytest

from isdlc_cache import IsdlcError
from isdlc_cache.base import globs
from tests.support.machine import write

FILES = ["src/.hidden.ts", "src/(shop)/[id].tsx", "src/a.ts", "src/b1.js", "{x,y}.md"]
# The names above would match these too, if they were taken for globs.
FILES += ["src/(shop)/i.tsx", "x.md"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("src/**/*.{ts,tsx}", ["src/(shop)/[id].tsx", "src/(shop)/i.tsx", "src/a.ts"]),
        ("{src/a.ts,none/*}", ["src/a.ts"]),
        ("src/b{1..3}.js", ["src/b1.js"]),
        ("src/*.@(js|jsx)", ["src/b1.js"]),
        ("src/[^a][[:digit:]].*", ["src/b1.js"]),
        ("src/(shop)/[id].tsx", ["src/(shop)/[id].tsx"]),
        ("{x,y}.md", ["{x,y}.md"]),
        ("**/[id].tsx", ["src/(shop)/[id].tsx"]),
        ("**/*.MD", ["x.md", "{x,y}.md"]),
        ("*/*.ts*", ["src/a.ts"]),
        ("./src/(shop)/", ["src/(shop)/[id].tsx", "src/(shop)/i.tsx"]),
        ("src/.*", ["src/.hidden.ts"]),
        ("SRC\\a.ts", ["src/a.ts"]),
    ],
)
def test_what_a_pattern_matches(project, pattern, expected):
    for name in FILES:
        write(project / name, "")
    assert globs.expand(str(project), pattern) == expected
    assert [one for one in sorted(FILES) if globs.covers(str(project), [pattern], one)] == expected


@pytest.mark.posix
def test_each_deciding_path_is_visited_and_a_loop_ends(project):
    write(project / "a/b/c.md", "")
    (project / "a/b/up").symlink_to("..")
    visited = []
    assert globs.expand(str(project), "{a,absent}/**/*.md", visited.append) == ["a/b/c.md"]
    assert {"", "a", "a/b", "a/b/c.md", "absent"} <= set(visited)


def test_too_many_alternatives_are_refused(project):
    with pytest.raises(IsdlcError, match="over 1,000 alternatives"):
        globs.expand(str(project), "{a,b}" * 40)


def test_paths_stop_at_a_folder_that_matches(project):
    for name in FILES:
        write(project / name, "")
    assert globs.paths(str(project), "src/*") == ["src/(shop)", "src/a.ts", "src/b1.js"]
    assert globs.paths(str(project), ".") == ["."]
