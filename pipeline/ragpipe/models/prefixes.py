"""Finds the prefixes that a model was trained with. Many models state them only in their model card."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

RURI_V3 = ("検索クエリ: ", "検索文書: ")

_FAMILIES = {
    r"ruri[-_]v3": RURI_V3,
    r"ruri-(pt-)?(small|base|large)": ("クエリ: ", "文章: "),
    r"(?<![a-z0-9])e5-(small|base|large)(?!.*instruct)|glucose-base-ja-v2": ("query: ", "passage: "),
    r"modernbert-embed-(base|large)": ("search_query: ", "search_document: "),
}
# Models that are often served, and whose prompts a server does not pass on.
_DECLARED = {
    r"nomic-embed-text": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"mxbai-embed-large": ("Represent this sentence for searching relevant passages: ", ""),
    r"snowflake-arctic-embed(2|-[lm]-v2)": ("query: ", ""),
    r"qwen3-embedding": (
        "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:",
        "",
    ),
}


def find_prefixes(name: str, prompts: Mapping[str, str | None], default_prompt: str | None) -> tuple[str, str]:
    """The query prefix and the document prefix, for a hub name or an absolute folder."""
    query = prompts.get("query") or ""
    document = next(filter(None, map(prompts.get, ("document", "passage", "corpus"))), "")
    if query or document:
        return query, document
    if known := _by_name(Path(name).name) or (Path(name).is_absolute() and _by_content(Path(name))):
        return known
    default = prompts.get(default_prompt or "") or ""
    return default, default


def served_prefixes(name: str) -> tuple[str, str]:
    """The prefixes of a model on a server, of which only the name is known."""
    return _by_name(name, _FAMILIES | _DECLARED) or ("", "")


def _by_name(name: str, families: Mapping[str, tuple[str, str]] = _FAMILIES) -> tuple[str, str] | None:
    return next((pair for pattern, pair in families.items() if re.search(pattern, name.lower())), None)


def _by_content(folder: Path) -> tuple[str, str] | None:
    """A copy may have any name."""
    config = json.loads(_read(folder / "config.json") or "{}")
    card = _read(folder / "README.md")
    if config.get("model_type") == "modernbert" and config.get("vocab_size") == 102_400:
        # Other models share ruri-v3's base, and only a card tells them apart.
        return RURI_V3 if not card or "ruri" in card.lower() else None
    # A snapshot in the hub's cache is named after its commit, two levels below the model's name.
    origin = folder.parent.parent.name if folder.parent.name == "snapshots" else config.get("_name_or_path", "")
    quoted = (pair for pair in _FAMILIES.values() if all(re.search(f"[\"']{prefix}", card) for prefix in pair))
    return _by_name(origin) or next(quoted, None)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
