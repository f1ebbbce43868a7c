"""What people call the columns of a question sheet."""

import re
from collections.abc import Iterable

from ragpipe.readers.metadata import fold

# Within a role, an earlier name wins over a later one.
NAMES = {
    "question": "question query q querytext 質問 質問文 質問内容 クエリ 検索クエリ 検索語 問い合わせ 問合せ 問い",
    "relevant": "relevant relevantid relevantdoc relevantdocid relevantdocument docid documentid corpusid "
    "expecteddoc expected document doc file filename source "
    "正解文書 正解文書id 正解id 正解ファイル 関連文書 文書id 正解 文書 文書名 ファイル ファイル名 出典",
    "page": "page pageno pagenumber slide ページ 頁 ページ番号 正解ページ スライド",
    "article": "article 条 条番号 条文番号 条項",
    "phrase": "phrase expectedphrase answerphrase contains evidence 語句 フレーズ 正解語句 正解フレーズ 含む語句 根拠",
    "answer": "answer expectedanswer 回答 答え 解答",
    "grade": "grade relevance 関連度",
    "type": "type querytype category 種類 種別 タイプ 分類 カテゴリ カテゴリー",
    "critical": "critical 重要 必須 クリティカル",
}


def columns_for(role: str, names: Iterable[str]) -> list[str]:
    """The names that stand for a role. Several do when they are numbered, as in 正解1 and 正解2."""
    stems = {name: _stem(name) for name in names}
    for known in NAMES[role].split():
        if found := [name for name, stem in stems.items() if stem in (known, f"{known}s")]:
            return found
    return []


def _stem(name: str) -> str:
    """A name without its case, punctuation, number and any note in brackets."""
    return re.sub(r"\(.*\)|[\W_]|\d+$", "", fold(name))
