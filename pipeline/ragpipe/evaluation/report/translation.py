"""The report's words in a reader's language. They are written in English, and japanese.toml has their Japanese."""

import functools
import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files

LANGUAGES = ("en", "ja")


@dataclass(frozen=True, slots=True)
class Translator:
    language: str

    def __call__(self, english: str, *values: object) -> str:
        """A phrase of the report itself, with a value for each {}."""
        return (_japanese()["phrases"][english] if self.language == "ja" else english).format(*values)

    def finding(self, english: str) -> str:
        """A finding that the evaluation has already put into words. One that is not known stays in English."""
        for pattern, japanese in _finding_patterns() if self.language == "ja" else ():
            if match := pattern.fullmatch(english):
                return japanese.format(*match.groups())
        return english


@functools.cache
def _japanese() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "japanese.toml").read_text(encoding="utf-8"))


@functools.cache
def _finding_patterns() -> list[tuple[re.Pattern[str], str]]:
    return [
        (re.compile("(.+?)".join(map(re.escape, english.split("{}"))), re.DOTALL), japanese)
        for english, japanese in _japanese()["findings"].items()
    ]
