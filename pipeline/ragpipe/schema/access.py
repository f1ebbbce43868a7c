"""Who may see what: reading the access fields, storing them, and the one filter that enforces them."""

import dataclasses
import functools
import json
import re
import time
from collections.abc import Mapping
from typing import Any

from ragpipe import dates
from ragpipe.errors import AccessError, UsageError
from ragpipe.filters import AllOf, AnyOf, Filter, Match, Range, Shortcut, Visible
from ragpipe.records import OPEN, Access, Caller
from ragpipe.schema import policies
from ragpipe.store.protocol import Store

FIELDS = ("tenant_id", "acl", "classification", "valid_from", "valid_until")
HIGHEST_CLASSIFICATION = 1_000_000

# A guarded point stores every field, so that no condition depends on how Qdrant treats a missing or empty one.
# Groups are prefixed, so that none of them can be mistaken for the mark of an absent acl.
_EVERYONE = "*"
_GROUP = "g:"
# The groups of `also_acl` are stored in the same field, under a prefix of their own.
NO_SECOND_LIST = "+"
_ALSO = "+:"
_FOREVER = 1e15


def parse(fields: Mapping[str, Any]) -> Access:
    """Read the access fields of a record. One that cannot be read refuses the record; it never makes it public."""
    if fields.keys().isdisjoint(FIELDS):
        return OPEN
    access = Access(
        tenant_id=_name("tenant_id", fields["tenant_id"]) if not _blank(fields.get("tenant_id")) else None,
        acl=_groups(fields["acl"]) if "acl" in fields else None,
        classification=_level(fields.get("classification")),
        valid_from=_moment("valid_from", fields.get("valid_from")),
        valid_until=_moment("valid_until", fields.get("valid_until")),
    )
    if access.valid_from is not None and access.valid_until is not None and access.valid_from > access.valid_until:
        raise AccessError("valid_from is after valid_until")
    return access


def as_fields(access: Access) -> dict[str, Any]:
    """The inverse of `parse`."""
    fields = {
        "tenant_id": access.tenant_id,
        "acl": None if access.acl is None else list(access.acl),
        "classification": access.classification or None,
        "valid_from": None if access.valid_from is None else dates.written(access.valid_from),
        "valid_until": None if access.valid_until is None else dates.written(access.valid_until, end=True),
    }
    return {name: value for name, value in fields.items() if value is not None}


def narrowed(own: Access, given: Access) -> Access:
    """What both a record and the ingest options allow. Neither can widen the other."""
    if OPEN in (own, given):
        return given if own == OPEN else own
    if own.tenant_id and given.tenant_id and own.tenant_id != given.tenant_id:
        raise AccessError(f"its tenant_id is {own.tenant_id}, but it is being ingested for tenant {given.tenant_id}")
    return Access(
        tenant_id=own.tenant_id or given.tenant_id,
        acl=_shared(own.acl, given.acl),
        also_acl=_shared(own.also_acl, given.also_acl),
        classification=max(own.classification, given.classification),
        valid_from=max((t for t in (own.valid_from, given.valid_from) if t is not None), default=None),
        valid_until=min((t for t in (own.valid_until, given.valid_until) if t is not None), default=None),
    )


def stated(access: Access) -> dict[str, object]:
    """The respects in which `access` restricts, with their values. The two dates are one respect, "validity"."""
    period = (access.valid_from, access.valid_until)
    values = {
        "tenant": access.tenant_id,
        "acl": access.acl,
        "classification": access.classification or None,
        "validity": None if period == (None, None) else period,
    }
    return {respect: value for respect, value in values.items() if value is not None}


def wider(one: Access, other: Access) -> set[str]:
    """The respects in which `one` lets in a caller whom `other` keeps out."""
    if one == other or one.acl == () or other == OPEN:
        return set()
    starts_earlier = other.valid_from is not None and (one.valid_from is None or one.valid_from < other.valid_from)
    ends_later = other.valid_until is not None and (one.valid_until is None or one.valid_until > other.valid_until)
    found = {
        "tenant": one.tenant_id != other.tenant_id,
        "acl": not all(any(mine <= theirs for mine in group_lists(one)) for theirs in group_lists(other)),
        "classification": one.classification < other.classification,
        "validity": starts_earlier or ends_later,
    }
    return {respect for respect, is_wider in found.items() if is_wider}


def group_lists(access: Access) -> list[set[str]]:
    """A caller needs a group of each."""
    return [set(groups) for groups in (access.acl, access.also_acl) if groups is not None]


def sealed(access: Access) -> Access:
    """Shown to no one."""
    return dataclasses.replace(access, acl=())


def at_most(old: Access, limit: Access) -> Access:
    """`old`, for only those callers whom `limit` lets in too."""
    both = narrowed(old, limit) if limit.tenant_id in (None, old.tenant_id) else sealed(old)
    never = both.valid_from is not None and both.valid_until is not None and both.valid_from > both.valid_until
    return sealed(old) if never else both


def described(access: Access) -> str:
    fields = (as_fields(access) | ({"and acl": list(access.also_acl)} if access.also_acl else {})).items()
    return ", ".join(
        f"{name} {'/'.join(value) or 'empty' if isinstance(value, list) else value}" for name, value in fields
    )


def to_text(access: Access) -> str:
    """For the records that only remember an access, and are not filtered by it."""
    return "" if access is OPEN else _to_text(access)


@functools.lru_cache(maxsize=1024)
def _to_text(access: Access) -> str:
    return "" if access == OPEN else json.dumps(dataclasses.astuple(access), ensure_ascii=False)


@functools.lru_cache(maxsize=1024)
def from_text(text: str) -> Access:
    read = Access(*json.loads(text or "[]"))
    return dataclasses.replace(read, acl=_shared(read.acl), also_acl=_shared(read.also_acl))


def to_payload(access: Access, policy_id: str) -> dict[str, Any]:
    """`gate` says what needs a look: nothing ("open"), the access fields ("guarded"), the "policy", or "both"."""
    tenant, policy = access.tenant_id or "", {policies.FIELD: policy_id} if policy_id else {}
    if access is OPEN or access == Access(tenant or None):
        return {"gate": f"{'policy' if policy else 'open'}:{tenant}", "tenant_id": tenant, **policy}
    return {
        "gate": f"{'both' if policy else 'guarded'}:{tenant}",
        "tenant_id": tenant,
        **policy,
        "acl": [
            *([_EVERYONE] if access.acl is None else [_GROUP + group for group in access.acl]),
            *([NO_SECOND_LIST] if access.also_acl is None else [_ALSO + group for group in access.also_acl]),
        ],
        "classification": access.classification,
        "valid_from": -_FOREVER if access.valid_from is None else access.valid_from,
        "valid_until": _FOREVER if access.valid_until is None else access.valid_until,
    }


def from_payload(payload: Mapping[str, Any]) -> Access:
    if payload["gate"].startswith(("open:", "policy:")):
        return Access(payload["tenant_id"]) if payload["tenant_id"] else OPEN
    acl = payload["acl"]
    groups, also = (tuple(v.removeprefix(kind) for v in acl if v.startswith(kind)) for kind in (_GROUP, _ALSO))
    return Access(
        tenant_id=payload["tenant_id"] or None,
        acl=None if _EVERYONE in acl else groups,
        also_acl=None if NO_SECOND_LIST in acl else also,
        classification=payload["classification"],
        # To the microsecond, which undoes any rounding in the engine's JSON.
        valid_from=None if payload["valid_from"] == -_FOREVER else round(payload["valid_from"], 6),
        valid_until=None if payload["valid_until"] == _FOREVER else round(payload["valid_until"], 6),
    )


def policy_id_of(payload: Mapping[str, Any]) -> str:
    """A chunk that was opened in place still has its last policy's id, so the gate decides."""
    return payload[policies.FIELD] if payload["gate"].startswith(("policy:", "both:")) else ""


def visible_to(caller: Caller, store: Store) -> Filter:
    """The chunks that `caller` may see. It goes on every retriever, on its IDF statistics and on every fetch."""
    if not isinstance(caller, Caller):
        raise UsageError(f'The caller is a Caller, such as Caller(groups=("hr",)), not {type(caller).__name__}.')
    now = time.time() if caller.as_of is None else dates.timestamp(caller.as_of)
    if now is None:
        raise UsageError(f"{caller.as_of!r} is not a date. Write it like 2026-04-01.")
    listed = isinstance(caller.groups, list | tuple | set | frozenset)
    if not (listed and all(isinstance(name, str) for name in (caller.tenant or "", *caller.groups))):
        raise UsageError("A caller's tenant is a name, and their groups are a list of names, not one string.")
    if not isinstance(caller.clearance, int) or not 0 <= caller.clearance <= HIGHEST_CLASSIFICATION:
        raise UsageError(f"A clearance is a whole number from 0 to {HIGHEST_CLASSIFICATION:,}.")
    tenant = caller.tenant or ""
    if re.search("[\ud800-\udfff]", "".join((tenant, *caller.groups))):
        raise UsageError("The tenant and groups must be valid Unicode text.")
    fields = (
        Match("acl", (_EVERYONE, *(_GROUP + group for group in caller.groups))),
        Match("acl", (NO_SECOND_LIST, *(_ALSO + group for group in caller.groups))),
        Range("classification", lte=caller.clearance),
        Range("valid_from", lte=now),
        Range("valid_until", gte=now),
    )

    def gate(*kinds: str) -> Match:
        return Match("gate", tuple(f"{kind}:{tenant}" for kind in kinds))

    # Most chunks are open to their whole tenant, and one lookup admits those.
    to_all, guarded = gate("open"), AllOf(gate("guarded"), *fields)
    if not (passed := policies.passed_by(caller.user, store)):
        return Visible(to_all, guarded, now)
    by_policy = AllOf(AnyOf(gate("policy"), AllOf(gate("both"), *fields)), passed)
    # Where only file permissions restrict, the engine can answer from its indexes and test no chunk.
    shortcut = Shortcut(gate("open", "policy"), AnyOf(to_all, passed))
    return Visible(to_all, AnyOf(by_policy, guarded), now, shortcut)


def _shared(*lists: tuple[str, ...] | None) -> tuple[str, ...] | None:
    stated_lists = [set(groups) for groups in lists if groups is not None]
    return tuple(sorted(set.intersection(*stated_lists))) if stated_lists else None


def _blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _name(field: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int) or _blank(value):
        raise AccessError(f"{field} holds {value!r}, which is not a name")
    return str(value).strip()


def _groups(value: object) -> tuple[str, ...]:
    if _blank(value):
        return ()
    groups = value
    if isinstance(value, str):
        try:
            listed = value.lstrip()[0] in "[{"
            groups = (
                json.loads(value) if listed else [name for name in re.split("[,;、，；､\n]", value) if name.strip()]
            )
        except (ValueError, RecursionError):
            groups = None
    if not isinstance(groups, list | tuple):
        raise AccessError(f'acl is {value!r}, not a list of groups such as ["hr", "legal"]')
    return tuple(sorted({_name("acl", group) for group in groups}))


def _level(value: object) -> int:
    if _blank(value):
        return 0
    whole = re.fullmatch(r"(\d{1,7})(?:\.0*)?", str(value).strip())
    if not whole or int(whole[1]) > HIGHEST_CLASSIFICATION:
        raise AccessError(f"classification is {value!r}, not a whole number from 0 (public) to 1,000,000")
    return int(whole[1])


def _moment(field: str, value: object) -> float | None:
    if _blank(value):
        return None
    seconds = dates.timestamp(value, end=field == "valid_until")
    if seconds is None:
        raise AccessError(f"{field} is {value!r}, not a date such as 2026-04-01")
    return round(seconds, 6)
