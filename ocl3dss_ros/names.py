"""When two spellings are one name."""

from unicodedata import normalize


def name_key(name: str) -> str:
    """Equal in any letter case and Unicode form: macOS writes é as an e and an accent."""
    return normalize("NFKC", normalize("NFKC", name).casefold()).strip()
