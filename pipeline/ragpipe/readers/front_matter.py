"""The YAML or TOML block at the top of a text file."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import yaml

from ragpipe.errors import AccessError, ReadError
from ragpipe.readers import limits
from ragpipe.readers.access_fields import access_name, restricts
from ragpipe.readers.metadata import fields_of, gather, plain, shown
from ragpipe.readers.record import find

_OPENING = re.compile(r"[\s\ufeff]*+(-{3,}+|\+{3})[^\S\n]*+(?:(?:yaml|toml|#.*)[^\S\n]*+)?\n")
_CLOSING = {"-": re.compile(r"^(?:-{3,}|\.{3})[^\S\n]*$", re.M), "+": re.compile(r"^\+{3}[^\S\n]*$", re.M)}
_FIRST_KEY = re.compile(r"""(?:[^\S\n]*+#.*\n)*+[^\S\n]*+(?:\{|["']?[\w.$@< -]{1,60}["']?[^\S\n]*[:=](?!//))""")
_KEY = re.compile(r"""^[^\S\n]*+["']?([^\n:：=#>|"']{1,40})["']?[^\S\n]*[:：=](.*)""", re.M)
_FENCED = re.compile(r"^[^\S\n]*(?:-{3,}|\+{3})[^\S\n]*\n(?=((?:(?![^\S\n]*(?:---|\+\+\+)).*\n){1,100}))", re.M)
_CODE = re.compile(r"^(```|~~~).*?^\1", re.M | re.S)
_COMMENT = re.compile(r"<!--(.*?)-->", re.S)
_FIELD_LINES = re.compile(r"\s*((?:(?:[\w .*-]{1,30}[:：=]|[ \t]*- |\[\w+\]|[ \t]+\S).*\n)+)")
_TOP_CHARS = 5000
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})(\.[0-9]{0,14}[1-9]|\.0)?")
_TOO_LARGE = (
    f"its front matter is over the limit of {limits.FRONT_MATTER_CHARS:,} characters or {limits.NESTING} levels"
)


@dataclass(frozen=True, slots=True)
class Page:
    """A text file, parted from its front matter."""

    body: str
    line: int = 1
    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)


def split(text: str, acl_field: str | None = None) -> Page:
    """Part `text`. A block that may hold access fields either parses or is refused."""
    page = _split(text, acl_field)
    top = _CODE.sub("", page.body[:_TOP_CHARS] + "\n")
    blocks = [_FIELD_LINES.match(block + "\n") for block in (top, *_FENCED.findall(top), *_COMMENT.findall(top))]
    for name, value in (pair for block in blocks if block for pair in _KEY.findall(block[1])):
        # A sentence after "ACL:" explains the word, and names no group.
        if restricts(name, value.strip(), "", acl_field) and not re.search(r"。|[a-z]+ [a-z]+ [a-z]+", value, re.I):
            raise AccessError(
                f"{name.strip()} has no effect where it stands; put it in front matter, between two lines of --- "
                "at the very top of the file"
            )
    return page


def _split(text: str, acl_field: str | None) -> Page:
    opening = _OPENING.match(text)
    if not opening:
        return Page(text)
    fence = opening[1]
    closing = _CLOSING[fence[0]].search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    # Without a closing line, or under a longer rule, the dashes are most often decoration.
    keyed = len(fence) == 3 and _FIRST_KEY.match(block.lstrip("\n") if closing else block)
    if not keyed and not any(access_name(name, acl_field) for name, _ in _KEY.findall(block)):
        return Page(text)
    if not closing:
        raise ReadError(f"its front matter is not closed; end it with a line of {fence}")
    fields = plain(_parse(block, fence, text.count("\n", 0, opening.end()) + 1))
    if not isinstance(fields, dict):
        raise ReadError('its front matter is not a set of "name: value" lines; put ": " after each name')
    name = find(fields, None, "title")
    title = shown(fields.pop(name)).strip() if name else ""
    metadata = gather(fields.items(), acl_field)
    return Page(text[closing.end() + 1 :], text.count("\n", 0, closing.end()) + 2, title, metadata)


def _parse(block: str, fence: str, line: int) -> Any:
    if len(block) > limits.FRONT_MATTER_CHARS:
        raise ReadError(_TOO_LARGE)
    try:
        if fence == "+++":
            return tomllib.loads(block)
        root = yaml.compose(block, yaml.SafeLoader)
        return root and _value(root, iter(range(limits.FRONT_MATTER_CHARS)), 0)
    except yaml.MarkedYAMLError as error:
        line += error.problem_mark.line if error.problem_mark else 0
        raise ReadError(f"its front matter is not valid YAML (line {line}: {error.problem})") from None
    except (yaml.YAMLError, tomllib.TOMLDecodeError) as error:
        raise ReadError(f"its front matter does not parse ({str(error).splitlines()[0]})") from None


def _value(node: yaml.Node, budget: Iterator[int], depth: int) -> Any:
    """Build values from nodes, since YAML's own loader drops repeated keys and expands aliases without bound."""
    if next(islice(budget, len(node.value), None), None) is None or depth > limits.NESTING:
        raise ReadError(_TOO_LARGE)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, budget, depth + 1) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return _scalar(node.tag.rpartition(":")[2], node.value)
    pairs: list[tuple[str, Any]] = []
    merged: dict[str, Any] = {}
    for key, item in node.value:
        value = _value(item, budget, depth + 1)
        if key.tag.endswith(":merge"):
            for base in value if isinstance(value, list) else [value]:
                merged = plain(base) | merged
        else:
            pairs.append((shown(_value(key, budget, depth + 1)), value))
    own = dict(pairs)
    return fields_of(pairs + [pair for pair in merged.items() if pair[0] not in own])


def _scalar(kind: str, written: str) -> Any:
    """YAML 1.1 reads 0123 as 83, 1.10 as 1.1 and no as false. Such values stay as they are written."""
    if kind == "null":
        return None
    if kind == "bool" and written.lower() in ("true", "false"):
        return written.lower() == "true"
    if kind in ("int", "float") and (number := _NUMBER.fullmatch(written)):
        return float(written) if number[1] else int(written)
    if kind == "timestamp":
        try:
            return yaml.safe_load(written)
        except ValueError:
            return written
    return written
