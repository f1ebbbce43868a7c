"""Find the word that was meant by one that is misspelt or typed in hiragana, among what the caller may see."""

import re
import string
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ragpipe.lexical import bm25, words
from ragpipe.lexical.analyzers import SHORTEST_READING, stem
from ragpipe.lexical.words import Word
from ragpipe.search.query import Query
from ragpipe.search.vocabulary import Vocabulary

# More unknown words than this are another language or another subject, and not slips of the finger.
_MOST_SLIPS = 3
# Among shorter words, one letter makes another real word too often.
_LATIN = re.compile("[a-z]{5,24}")
_KATAKANA = re.compile("[ァ-ヺー]{4,24}")
_HIRAGANA = re.compile("[ぁ-ゖ][ぁ-ゖー]{2,23}")
_KANJI = re.compile("[々一-鿿]")
_SHORT = 5
_LONGEST_COMPOUND = 5
_PARTICLES = "のをはがにでとも"
_TO_KATAKANA = str.maketrans({code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)})
# The second word of a compound may be voiced: かぶしきがいしゃ.
_UNVOICED = str.maketrans("ガギグゲゴザジズゼゾダヂヅデドバビブベボ", "カキクケコサシスセソタチツテトハヒフヘホ")


def of(query: Query, vocabulary: Vocabulary) -> dict[str, str]:
    """Pieces of the respelled query, each with what to search for in its place."""
    found: dict[str, str] = {}
    slips = [word for word in vocabulary.unknown if word.is_noun and not word.is_kana]
    for word in slips if len(slips) <= _MOST_SLIPS else ():
        found |= _joined(word, query, vocabulary) or _neighbour(word, query, vocabulary)
    for run in list(_HIRAGANA.finditer(query.subject))[: 2 * _MOST_SLIPS]:
        found |= _in_kanji(run, query, vocabulary)
    kept = [*query.phrases, *query.codes]
    return {typed: meant for typed, meant in found.items() if not any(typed in text.casefold() for text in kept)}


def one_slip_apart(one: str, other: str) -> bool:
    """One letter is added, left out or changed, or two neighbours have changed places."""
    short, long = sorted((one, other), key=len)
    at = next((n for n, (a, b) in enumerate(zip(short, long, strict=False)) if a != b), len(short))
    if len(short) != len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    return one != other and (short[at + 1 :] == long[at + 1 :] or swapped)


def _joined(word: Word, query: Query, vocabulary: Vocabulary) -> dict[str, str]:
    """Share Point for SharePoint."""
    for first, second in pairwise(query.words):
        typed, joined = query.subject[first.start : second.end], first.written + second.written
        is_a_name = word in (first, second) and re.fullmatch("[a-z]{2,} [a-z]{2,}", typed)
        if is_a_name and vocabulary.has_any(bm25.vector_of("word", [stem(joined)])):
            return {typed: joined}
    return {}


def _neighbour(word: Word, query: Query, vocabulary: Vocabulary) -> dict[str, str]:
    if _LATIN.fullmatch(word.written):
        return _latin(word.written, vocabulary)
    compound = next((run for run in words.compounds(query.words) if word in run), [word])
    if _KANJI.search(word.written):
        return _homophone(word, compound, vocabulary)
    runs = (run[0] for run in _KATAKANA.finditer(query.subject) if run.start() <= word.start < run.end())
    for typed in dict.fromkeys([*runs, word.written]):
        # A word that the dictionary has is spelt right, and merely absent.
        if _KATAKANA.fullmatch(typed) and not (typed == word.written and word.reading):
            if vocabulary.is_written(typed):
                break
            near = (run for text in vocabulary.texts_like(typed) for run in _katakana_words(text))
            if found := _commonest(typed, [run for run in near if one_slip_apart(run, typed)]):
                return found
    return {}


def _latin(typed: str, vocabulary: Vocabulary) -> dict[str, str]:
    """The index holds only hashes of its words, so all that are one slip away are asked for at once."""
    cuts = [(typed[:at], typed[at:]) for at in range(1, len(typed) + 1)]
    near = {left + right[1:] for left, right in cuts} | {left + right[1::-1] + right[2:] for left, right in cuts}
    # Changing a letter of a short word gives another real one: shirt, short.
    skips = (0, 1) if len(typed) > _SHORT else (0,)
    near |= {a + letter + b[skip:] for a, b in cuts for letter in string.ascii_lowercase for skip in skips}
    halves = {f"{left} {right}": f"{stem(left)} {stem(right)}" for left, right in cuts[1:-2]}
    terms = {"word": dict.fromkeys(map(stem, near), 1.0), "pair": dict.fromkeys(halves.values(), 1.0)}
    texts = vocabulary.texts_with(bm25.query_vector(terms, {"word": 1.0, "pair": 1.0}))
    apart = [two for two in halves for text in texts if two in text]
    return _commonest(typed, apart or [run for text in texts for run in re.findall("[a-z]+", text) if run in near])


def _katakana_words(text: str) -> Iterator[str]:
    for run in re.findall("[ァ-ヺー]{3,}", text):
        yield from map(words.written, _stretches(list(words.words_in(run))))


def _homophone(word: Word, compound: Sequence[Word], vocabulary: Vocabulary) -> dict[str, str]:
    """議事禄 for 議事録. A word by itself has too many homophones, so its neighbour has to be there too."""
    at = compound.index(word)
    for pair in (compound[max(0, at - 1) : at + 1], compound[at : at + 2]):
        typed, reading = words.written(pair), _reading(pair)
        if len(pair) == 2 and all(part.reading for part in pair) and not vocabulary.is_written(typed):
            runs = _nouns_in(_around(vocabulary.texts_like(typed), typed))
            alike = [words.written(run) for run in runs if _reading(run) == reading]
            if found := _commonest(typed, [other for other in alike if one_slip_apart(other, typed)]):
                return found
    return {}


def _in_kanji(run: re.Match[str], query: Query, vocabulary: Vocabulary) -> dict[str, str]:
    """Cover a run of hiragana with the longest nouns that are read so. Grammar is left alone."""
    typed, own = run[0], [word for word in query.words if run.start() <= word.start and word.end <= run.end()]
    around = query.subject[max(0, run.start() - 1) : run.start()] + query.subject[run.end() : run.end() + 1]
    stands_alone = bool(own) and not around.strip()
    starts = {word.start - run.start() for word in own if word.is_noun} | ({0} if stands_alone else set())
    # Inside a sentence, hiragana that the documents know as words were meant as such.
    if not starts or not (stands_alone or set(own) & set(vocabulary.unknown) or _is_in_pieces(own)):
        return {}
    sounds = typed.translate(_TO_KATAKANA)
    ends = range(2, len(sounds) + 1)
    readings = {sounds[start:end]: (end - start) ** 2 / 4 for end in ends for start in range(end - 1)}
    if not vocabulary.has_any(bm25.vector_of("reading", readings)) or vocabulary.is_written(typed):
        return {}
    # The query's other words choose among homophones.
    others = dict.fromkeys((word.term for word in vocabulary.words if word not in own), 1.0)
    terms = {"reading": readings, "word": others}
    spellings: dict[str, Counter[str]] = {}
    for noun in _nouns_in(vocabulary.texts_with(bm25.query_vector(terms, {"reading": 1.0, "word": 1.0}))):
        if _KANJI.search(words.written(noun)):
            spellings.setdefault(_reading(noun), Counter())[words.written(noun)] += 1
    found, at, covered, sounds = {}, min(starts), 0, sounds.translate(_UNVOICED)
    while at < len(typed):
        end = next((end for end in reversed(ends) if end - at >= SHORTEST_READING and sounds[at:end] in spellings), 0)
        # The dictionary may have cut an unknown word, such as ざんぎょう, whose end is then no word of its own.
        is_a_tail = stands_alone and at > covered and typed[at - 1] not in _PARTICLES
        if at in starts and end and not is_a_tail and _stands_as_a_word(typed, at, end):
            meant = spellings[sounds[at:end]].most_common(1)[0][0]
            if not {word.term for word in words.words_in(meant)} <= {
                word.term for word in own
            } and not vocabulary.is_written(typed[at:end]):
                found[typed[at:end]] = meant
            starts |= {end, end + 1}
            at = covered = end
        else:
            at += 1
    return found


def _is_in_pieces(own: Sequence[Word]) -> bool:
    return any(len(run) > 1 for run in words.compounds(own))


def _stands_as_a_word(typed: str, start: int, end: int) -> bool:
    """Three kana are some noun's reading by chance, unless nothing but a particle follows them."""
    return end - start > SHORTEST_READING or typed[end : end + 1] in _PARTICLES


def _around(texts: Sequence[str], typed: str) -> list[str]:
    """The runs of kanji that have all but one letter of `typed`. They are quicker to split than passages."""
    runs = (run for text in texts for run in re.findall("[々一-鿿]{2,}", text))
    return [run for run in runs if len(set(run) & set(typed)) >= len(set(typed)) - 1]


def _nouns_in(texts: Sequence[str]) -> Iterator[Sequence[Word]]:
    for text in texts:
        for compound in words.compounds(list(words.words_in(text))):
            yield from _stretches(compound)


def _stretches(run: Sequence[Word]) -> Iterator[Sequence[Word]]:
    for start in range(len(run)):
        for end in range(start + 1, min(len(run), start + _LONGEST_COMPOUND) + 1):
            yield run[start:end]


def _reading(run: Sequence[Word]) -> str:
    return "".join(word.reading or word.written for word in run).translate(_UNVOICED)


def _commonest(typed: str, meant: Sequence[str]) -> dict[str, str]:
    return {typed: Counter(meant).most_common(1)[0][0]} if meant else {}
