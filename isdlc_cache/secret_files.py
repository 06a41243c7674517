"""Which files hold keys and tokens, by the names that people give them."""

from fnmatch import fnmatchcase

NAMES = (
    *(".env*", "*.env", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "settings.local.json", "*.tfstate"),
    *(".npmrc", ".pypirc", ".netrc", ".git-credentials", "credentials", "credentials.json"),
    *("secrets.json", "secrets.y*ml", "secrets.toml"),
)
_FOLDERS = {".ssh", ".aws", ".gnupg", ".git"}


def is_secret(path: str) -> bool:
    *folders, name = path.replace("\\", "/").lower().split("/")
    return not _FOLDERS.isdisjoint(folders) or any(fnmatchcase(name, known) for known in NAMES)
