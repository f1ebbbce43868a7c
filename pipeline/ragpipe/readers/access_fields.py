"""Recognising access fields, however they are spelled and wherever they stand. One that is overlooked is a leak."""

import re
import unicodedata
from dataclasses import fields
from functools import lru_cache
from typing import Any

from ragpipe.records import Access

_NAMES = {field.name.replace("_", ""): field.name for field in fields(Access)}
_NAMES |= {f"{spelling}s": name for spelling, name in _NAMES.items()}
# Where other tools keep a record's fields.
_CONTAINER = (
    r"_?(?:metadata|meta|payload|source|fields|access|permissions?|security|attributes|attrs|properties|props|params"
    r"|extra|custom|data|x)"
)
_NOTE = re.compile(r"[(\[【<〈《※*:\n].*", re.S)
_DENIAL = re.compile(r"deny|denied|exclu|block|除外|拒否|禁止|不可|以外")
_WORD = re.compile(r"[a-z]+")
_ACL_AMONG_WORDS = re.compile(
    r"(?:[a-z]+[\W_]+){0,2}acls?(?:[\W_]*(?:\d+|groups?|lists?|read\w*|view\w*|allow\w*|deny|users?|roles?|[閲権許参]\w+|グループ\w*))?"
    r"|[閲権許参]\w{1,7}acl|acls?[\s_./-]\W*[ぁ-鿿]{2,8}|(?:read|view|access|allowed|doc)acl"
)
_SECRECY = re.compile(r"\d+(?:\.0*)?|.*(?:secret|confiden|restrict|internal|private|秘|機密|社内|限).*", re.I)
_QUOTED_KEY = re.compile(r"""["']([^"'\n]{1,40})["']\s*:""")
_LONGEST_NAME = 80

MENTION = r"(?i)(?<![a-z])acls?(?![a-z])|tenant.?id|classification|valid.?(?:from|until)"
"""A pattern for input that does not parse, and of which nothing more can be known."""


@lru_cache(maxsize=32768)
def fold(name: str) -> str:
    """A field's name without the differences of case, width and padding."""
    return unicodedata.normalize("NFKC", name).casefold().replace("\ufeff", "").replace("\u200b", "").strip()


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


@lru_cache(maxsize=32768)
def honoured_name(name: str, acl_field: str | None = None) -> str | None:
    """The access field that `name` is beyond doubt: "ACL*", "tenantId", "metadata.acl", "acl（閲覧グループ）"."""
    name = fold(name)
    if acl_field and name == fold(acl_field):
        return "acl"
    if _DENIAL.search(name):
        return None
    bare = _bare(_NOTE.sub("", re.sub(rf"^\W*(?:{_CONTAINER}[\W_]+)*", "", name)))
    return "acl" if acl_field and bare and bare == _bare(fold(acl_field)) else _NAMES.get(bare)


def access_name(name: str, acl_field: str | None = None) -> str | None:
    """The access field that `name` plainly means. Unless it is also honoured, whatever holds it is refused."""
    return _meant(name, acl_field) if len(name) <= _LONGEST_NAME else None


@lru_cache(maxsize=32768)
def _meant(name: str, acl_field: str | None) -> str | None:
    if honoured := honoured_name(name, acl_field):
        return honoured
    name = fold(name)
    if not _WORD.search(name) and not acl_field:
        return None
    parts = [part.strip() for part in re.split(r"[./:()\[\]【】\n]|__", name)]
    if any(_ACL_AMONG_WORDS.fullmatch(part) for part in parts) and not re.search(r"[、。]|://", name):
        return "acl"
    return next(filter(None, (honoured_name(part, acl_field) for part in parts if len(parts) > 1)), None)


def restricts(name: str, value: Any, parent: str, acl_field: str | None = None) -> bool:
    """Whether a field deep inside a record is meant for access. Products and patents have a classification too."""
    field = access_name(name, acl_field)
    if field != "classification":
        return bool(field)
    return bool(re.fullmatch(_CONTAINER, fold(parent)) or _SECRECY.fullmatch(str(value)[:200]))


def buried(name: str, value: Any, acl_field: str | None = None) -> str | None:
    """The name of an access field anywhere inside the field `name`."""
    if isinstance(value, str):
        keys = _QUOTED_KEY.findall(value) if "{" in value and re.fullmatch(_CONTAINER, fold(name)) else ()
        return next((key for key in keys if access_name(key, acl_field)), None)
    if isinstance(value, list):
        return next(filter(None, (buried(name, item, acl_field) for item in value)), None)
    if not isinstance(value, dict):
        return None
    pair = {fold(key): item for key, item in value.items()}
    named = pair.get("name", pair.get("key"))
    if isinstance(named, str) and pair.keys() & {"value", "values"} and access_name(named, acl_field):
        return named
    for key, item in value.items():
        if found := key if restricts(key, item, name, acl_field) else buried(key, item, acl_field):
            return str(found)
    return None


def mentions_access(text: str, acl_field: str | None) -> bool:
    """Whether input that was refused may have had access fields."""
    return bool(acl_field or re.search(MENTION, unicodedata.normalize("NFKC", text)))
