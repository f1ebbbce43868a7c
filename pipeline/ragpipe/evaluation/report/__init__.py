"""One HTML page, in Japanese and English. It loads nothing, and its policy lets no script run but its own."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files

from ragpipe.evaluation import wording
from ragpipe.evaluation.query_types import script_of
from ragpipe.evaluation.report import charts
from ragpipe.evaluation.report.translation import LANGUAGES, Translator
from ragpipe.evaluation.results import Evaluation


@dataclass(frozen=True, slots=True)
class Found:
    """How many of the answerable questions have their answer first, lower in the top k, or not there."""

    first: int
    lower: int
    missed: int
    by_default: bool
    """False if the default search was not among the systems, so that these are another's figures."""

    @property
    def asked(self) -> int:
        return self.first + self.lower + self.missed

    def percent(self, count: int) -> str:
        """Only none is 0% and only all is 100%."""
        rounded = round(100 * count / self.asked)
        return f"{min(max(rounded, 1), 99) if 0 < count < self.asked else rounded}%"


def render(evaluation: Evaluation) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(label=wording.label, count="{:,}".format)
    outcomes = {outcome.id: outcome for outcome in evaluation.questions}
    columns = list(dict.fromkeys(name for outcome in evaluation.questions for name in outcome.ranks))
    changes = [charts.rank_changes(moves, outcomes, evaluation.setting.depth) for moves in evaluation.moves]
    widest = max(map(len, changes), default=0)
    tallest = max((abs(places) for chart in changes for places in chart), default=1)
    script = _asset("report.js")
    translators = {language: Translator(language) for language in LANGUAGES}
    words = ["critical", "relevant", "none"]
    return environment.get_template("report.html").render(
        language="ja" if script_of(outcome.text for outcome in evaluation.questions) == "japanese" else "en",
        translators=translators,
        found=_found(evaluation),
        evaluation=evaluation,
        setting=evaluation.setting,
        metric=evaluation.setting.metrics[0],
        wording=wording,
        outcomes=outcomes,
        columns=columns,
        axis=charts.interval_axis(evaluation.comparisons),
        bars=[charts.rank_bars(chart, widest, tallest) for chart in changes],
        tallest=tallest,
        data={
            "words": {language: {word: t(word) for word in words} for language, t in translators.items()},
            "types": {name: translators["ja"].finding(name) for name in evaluation.types},
            "columns": columns,
            "depth": evaluation.setting.depth,
            "k": evaluation.setting.k,
            "moves": [[moves.rescued, moves.dragged] for moves in evaluation.moves],
            "questions": [
                {
                    "id": outcome.id,
                    "text": outcome.text,
                    "type": outcome.type,
                    "critical": outcome.critical,
                    "relevant": list(outcome.relevant),
                    "ranks": outcome.ranks,
                    "first": {name: ranking[:3] for name, ranking in outcome.rankings.items()},
                }
                for outcome in evaluation.questions
            ],
        },
        style=_asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _found(evaluation: Evaluation) -> Found:
    setting = evaluation.setting
    ranks = [outcome.ranks[setting.in_use] for outcome in evaluation.questions if outcome.relevant]
    first, in_top = ranks.count(1), sum(rank is not None and rank <= setting.k for rank in ranks)
    by_default = setting.in_use in ("hybrid", setting.index.get("method"))
    return Found(first, in_top - first, len(ranks) - in_top, by_default)


def _asset(name: str) -> str:
    return (files(__name__) / name).read_text(encoding="utf-8")
