import platformdirs
import pytest

from isdlc_cache import config
from tests.support import hooks
from tests.support.machine import write

TOML = ".isdlc/isdlc.toml"


@pytest.mark.parametrize("moved", ["", "/elsewhere"])
def test_the_users_file_is_where_platformdirs_puts_it(monkeypatch, moved):
    monkeypatch.setenv("XDG_CONFIG_HOME", moved)
    folder = platformdirs.user_config_path("isdlc", appauthor=False)
    assert config.user_file() == str(folder / "isdlc.toml")


def test_set_keeps_comments_overrides_the_user_and_adjusts_the_hooks(machine, installed):
    def part_hooks():
        return sum(" part " in command for command in hooks.commands(installed, "SessionStart"))

    before, comments = part_hooks(), (installed / TOML).read_text()
    machine.isdlc("config", "set", "--user", "cache.budget", "400000")
    assert part_hooks() == 50
    machine.isdlc("config", "set", "cache.budget", "16000")
    assert machine.report("config", "get", "cache.budget") == {"cache.budget": 16_000}
    assert (before, part_hooks()) == (16, 2)
    assert (installed / TOML).read_text().startswith(comments)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("cache.budgte", "1", "Did you mean 'cache.budget'"),
        ("cache.budget", "lots", "a whole number from 2,000"),
        ("cache.delivery", "thin", "full or lean"),
        ("delegate.base_url", "https://example.com", "a project cannot set"),
    ],
)
def test_a_bad_setting_is_refused(machine, mini, key, value, cause):
    before = write(mini / TOML, "# mine\n").read_text()
    assert cause in machine.isdlc("config", "set", key, value, status=1).stderr
    assert (mini / TOML).read_text() == before
