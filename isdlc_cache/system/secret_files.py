"""Recognize files that hold keys and tokens by their usual names."""

from fnmatch import fnmatchcase

NAMES = (
    *(".env*", "*.env", "*.env.local", ".dev.vars", "settings.local.json", "*.tfstate", "*.tfvars"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*"),
    *(".npmrc", ".pypirc", ".netrc", ".pgpass", ".htpasswd", ".git-credentials"),
    *("credentials", "credentials.json", ".credentials.json", "token.json"),
    *("client_secret*.json", "service[-_]account*.json"),
    *(".secrets", "secrets.json", "secrets.y*ml", "secrets.toml"),
)
_FOLDERS = {".ssh", ".aws", ".gnupg", ".kube", ".secrets", ".git"}


def is_secret(path: str) -> bool:
    *folders, name = path.replace("\\", "/").lower().split("/")
    if name in NAMES or not _FOLDERS.isdisjoint(folders):
        return True
    return any(fnmatchcase(name, known) for known in NAMES if "*" in known)
