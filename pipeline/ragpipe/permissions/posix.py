"""Owner, group, mode and POSIX ACL, judged as Linux judges them, but with no special right for root."""

import struct

import msgspec

from ragpipe.permissions.identity import Identity
from ragpipe.permissions.verdict import Verdict

_READ, _SEARCH = 4, 1
# The layout of the attribute system.posix_acl_access: a version, then a tag, permission bits and an id for each entry.
_VERSION = struct.pack("<I", 2)
_ENTRY = struct.Struct("<HHI")
_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHERS = 1, 2, 4, 8, 16, 32


class Posix(msgspec.Struct, frozen=True, cache_hash=True, omit_defaults=True, tag="posix"):
    owner: int
    group: int
    mode: int
    """With an ACL, the group's bits are the mask."""
    users: tuple[tuple[int, int], ...] = ()
    groups: tuple[tuple[int, int], ...] = ()
    """The ACL's entries as (id, bits). The owning group's is among them."""

    @classmethod
    def parse(cls, owner: int, group: int, mode: int, acl: bytes = b"") -> "Posix":
        """Raises ValueError for an ACL that is not understood."""
        # Linux does not look at an ACL whose mask is empty.
        if not acl or not mode & 0o070:
            return cls(owner, group, mode & 0o777)
        if not acl.startswith(_VERSION) or len(acl) % _ENTRY.size != len(_VERSION):
            raise ValueError("its ACL is in an unknown format")
        entries = list(_ENTRY.iter_unpack(acl[len(_VERSION) :]))
        if any(tag not in (_OWNER, _USER, _OWNING_GROUP, _GROUP, _MASK, _OTHERS) for tag, _, _ in entries):
            raise ValueError("its ACL has an unknown kind of entry")
        users = tuple((uid, bits) for tag, bits, uid in entries if tag == _USER)
        groups = [(group, bits) for tag, bits, _ in entries if tag == _OWNING_GROUP]
        groups += [(gid, bits) for tag, bits, gid in entries if tag == _GROUP]
        return cls(owner, group, mode & 0o777, users, tuple(groups))

    def judge(self, who: Identity, *, folder: bool) -> Verdict:
        """The first class that the account falls in decides alone: owner, named user, its groups, others."""
        needed = _SEARCH if folder else _READ
        mode = f"mode {self.mode:04o}"
        mask = self.mode >> 3 & 7
        groups = self.groups or ((self.group, mask),)
        if who.uid is None:
            classes = [self.mode >> 6, self.mode, *(bits & mask for _, bits in (*self.users, *groups))]
            allowed = all(bits & needed for bits in classes)
            return Verdict(allowed, f"{mode} is open to all" if allowed else f"{mode} is not open to every account")
        if who.uid == self.owner:
            return _verdict(self.mode >> 6 & needed, mode, "its owner {}", f"uid {self.owner}")
        for uid, bits in self.users:
            if uid == who.uid:
                return _verdict(bits & mask & needed, "its ACL", "the user {}", f"uid {uid}")
        if mine := [(bits & mask & needed, gid) for gid, bits in groups if gid in who.gids]:
            granted, gid = max(mine)
            return _verdict(granted, "its ACL" if self.groups else mode, "the group {}", f"gid {gid}")
        if not (self.groups or (mask | self.mode) & needed):
            return _verdict(0, mode, "all but its owner {}", f"uid {self.owner}")
        others = "those whom its ACL does not name" if self.groups else "those outside the group {}"
        return _verdict(self.mode & needed, mode, others, f"gid {self.group}")


def _verdict(granted: int, rule: str, whom: str, subject: str) -> Verdict:
    return Verdict(bool(granted), f"{rule} {'lets in' if granted else 'keeps out'} {whom}", subject)
