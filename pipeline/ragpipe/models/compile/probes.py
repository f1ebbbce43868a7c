"""Texts on which a model's fast path is tuned, and others on which it is checked."""

from dataclasses import dataclass

from ragpipe.models.cache import Task
from ragpipe.models.windows import Tokenize, Window, split


@dataclass(frozen=True, slots=True)
class Probes:
    """Questions, each with a passage that answers it."""

    pairs: tuple[tuple[str, str], ...]
    long: str

    def windows(self, task: Task, tokenize: Tokenize, prefixes: tuple[str, str], limit: int) -> list[list[Window]]:
        """An embedder's queries and then its documents, or a reranker's matching and then its unrelated pairs."""
        questions, passages = zip(*self.pairs, strict=True)
        if task == "embed":
            first, heads = [(prefixes[0], question) for question in questions], [prefixes[1]] * len(passages)
        else:
            first, heads = list(self.pairs), [*questions[1:], questions[0]]
        second = [*zip(heads, passages, strict=True), (heads[0], self.long), (heads[-1], " ".join(passages[-4:]))]
        return [[split(tokenize, head, text, limit)[0] for head, text in group] for group in (first, second)]


def _probes(table: str, long_repeats: int) -> Probes:
    lines = table.strip().splitlines()
    return Probes(tuple(zip(lines[::2], lines[1::2], strict=True)), "\n".join(lines * long_repeats))


TUNING = _probes(
    """
有給休暇はいつから取れますか？
年次有給休暇は、入社から6か月続けて勤務し、全労働日の8割以上出勤した社員に10日を付与する。
鎌倉幕府を開いたのは誰
源頼朝は平氏を滅ぼしたのち、各地に守護と地頭を置き、1192年に征夷大将軍に任じられた。
VPN-2024-003
エラー E4012 が出たときは、クライアント証明書を更新してから VPN（ver. 3.2.1）に再接続してください。
光合成とは何か。
植物の葉緑体は、光のエネルギーを使って水と二酸化炭素からデンプンをつくり、酸素を放出する。
こどもが夜中にねつを出したらどうすればいい
まずは水分をとらせて様子を見ましょう。ぐったりしているときは、ためらわずに救急外来へ！
経費
第12条（交通費）　出張の旅費は実費とし、宿泊費は1泊あたり12,000円を上限に、翌月25日までに精算する。
モーツァルトが生まれた都市は？
「フィガロの結婚」で知られる作曲家はザルツブルクの出身で、のちにウィーンへ移り住んだ。
梅雨の時期に雨が多くなる理由を教えてください
初夏には、北の冷たい高気圧と南の暖かく湿った高気圧の間に前線ができ、列島の上に長くとどまる。
How do I reset my password?
Open Settings > Account, choose "Forgot password", and follow the link that we send to you within 15 minutes.
why does bread rise
Yeast feeds on the sugars in dough and gives off carbon dioxide, which the gluten traps in small bubbles.
Which river flows through Budapest?
The Danube divides Hungary's capital in two, and crosses ten countries on its way to the Black Sea.
inflation
A central bank raises interest rates when prices climb too fast, because dearer loans slow spending.
Who won the final in 1998, and by how much?
France beat Brazil 3-0 in Saint-Denis that July (Zidane scored twice) and took its first World Cup.
sort a list in Python
`items.sort(key=len)` works in place; sorted(items) returns a new list. Both take O(n log n) time.
""",
    long_repeats=1,
)

CHECK = _probes(
    """
在宅勤務は週に何日まで？
テレワークは上長の承認を得たうえで週3日まで認められ、通信費として月額3,000円を支給する。
日本でいちばん大きい湖
滋賀県の面積のおよそ6分の1を占める琵琶湖は、京阪神の水がめとして暮らしと産業を支えてきた。
ＰＣをなくした
端末を紛失した場合は、ただちに情報システム部（内線 4410）へ連絡し、遠隔ロックを依頼すること。
定理
直角三角形では、斜辺の長さの2乗が残る2辺の2乗の和に等しい。これを a² + b² = c² と書く。
保育園の申し込みにはどんな書類が必要ですか。
入園を希望する方は、申請書と就労証明書をそろえて、前の月の10日までに区役所の窓口へお持ちください。
『こころ』の作者は誰か
夏目漱石はイギリス留学から帰ったあと教職に就き、やがて新聞社に入って長編小説を次々に連載した。
What causes the tides?
The Moon's gravity pulls the oceans into two bulges, and each coast passes through both every day.
refund policy
Unopened goods may be returned within 30 days of delivery; order no. AX-7731 must be on the label.
When did people first land on the Moon?
Apollo 11 touched down in July 1969, and two astronauts walked on the surface while a third stayed in orbit.
is coffee bad for sleep
Caffeine stays in the blood for hours, so a cup in the late afternoon can delay sleep and make it lighter.
""",
    # Well past the reach of ModernBERT's local attention, and past the length at which it is computed in blocks.
    long_repeats=2,
)
