"""Turns a follow-up such as 「パートの場合は？」 into a text that can be searched for by itself."""

import re
from collections.abc import Sequence

from ragpipe.lexical.analyzers import ANALYZERS
from ragpipe.models.language import LanguageModel

History = Sequence[tuple[str, str]]
"""The earlier turns, oldest first, as (role, text). A role is "user", "assistant" or "system"."""

CITATION = re.compile(r"[\[［【]([\d,、， ]{1,40})[\]］】]")

_REWRITE = (
    "Rewrite the last question so that it can be understood without the conversation. Keep its language and its words, "
    "and add only the subject that it leaves out. If it needs nothing, repeat it. Reply with the question alone."
)
_RECENT_TURNS = 6
_LONGEST_TURN = 1_000
_LONGEST_ADDITION = 300
"""In bytes: a rewriting that adds more than this to the question is an answer or a ramble."""
_FEWEST_WORDS = 3
_REFERS_BACK = re.compile(
    r"^(では|じゃあ?|なら|あと|ちなみに)|そ[れのこち](?!他|ぞれ)|これ(?!から|まで)|上記|前述|先ほど|さっき|^(他|ほか)に|詳しく"
    r"|(場合|とき|時|なら|だと|だったら|について)で?[はも]?(どう.{0,8})?[?？。]*$"
    r"|(?i:^(and|but|so|then|also|what if|what about|how about)\b)|\b(it|its|that|this|they|them|their|those|there)\b"
)


def transcript(history: History) -> str:
    """The recent turns as part of a prompt. Their citations go, since the next passages are numbered afresh."""
    turns = [(role, CITATION.sub("", text)[:_LONGEST_TURN]) for role, text in history if role != "system"]
    lines = [f"{role}: {text}" for role, text in turns[-_RECENT_TURNS:]]
    return "\n".join(["Conversation so far:", *lines]) if lines else ""


def standalone(model: LanguageModel, history: History, question: str) -> str:
    """The model's rewriting of the question if it is a sound one, and else the question after those it depends on."""
    asked = [text for role, text in history if role == "user"][-_RECENT_TURNS // 2 :]
    if not asked:
        return question
    conversation, longest = transcript(history), len(question.encode()) + _LONGEST_ADDITION
    rewritten = model.opening(_REWRITE, f"{conversation}\n\nLast question: {question}", longest).strip()
    if len(rewritten.encode()) < longest and _is_sound(rewritten, question, asked, conversation):
        return rewritten
    chain = [question]
    while asked and _is_incomplete(chain[0]):
        chain.insert(0, asked.pop()[:_LONGEST_TURN])
    return " ".join(chain)


def _is_sound(rewritten: str, question: str, asked: list[str], conversation: str) -> bool:
    """Small models answer the question, translate it, or give it back as incomplete as it was."""
    words, own = _words(rewritten), _words(question)
    borrowed = (words - own) & _words(conversation)
    keeps_the_question = len(words & own) >= len(own) / 2
    invents_little = len(words - own - borrowed) <= len(words) / 3
    completes_it = bool(borrowed & _words(" ".join(asked))) or not _is_incomplete(question)
    return "\n" not in rewritten and bool(words) and keeps_the_question and invents_little and completes_it


def _is_incomplete(question: str) -> bool:
    return len(_words(question)) < _FEWEST_WORDS or bool(_REFERS_BACK.search(question.strip()))


def _words(text: str) -> set[str]:
    return set(ANALYZERS["ja"].query(text)["word"])
