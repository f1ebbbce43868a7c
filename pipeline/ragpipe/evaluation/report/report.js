"use strict";
const part = (id) => document.getElementById(id);
const { words, types, columns, depth, k, moves, questions } = JSON.parse(part("data").textContent);
const root = document.documentElement;
const PAGE = 50;
const byId = new Map(questions.map((question) => [question.id, question]));
const fold = (text) => text.normalize("NFKC").toLowerCase();
const inTop = (rank) => rank !== null && rank <= k;
const filters = {
  all: () => true,
  missed: (question) => question.relevant.length > 0 && !Object.values(question.ranks).some(inTop),
  critical: (question) => question.critical,
  unanswerable: (question) => question.relevant.length === 0,
};
let limit = PAGE;

// Strings go in through append, which makes text of them and never markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function rankCell(question, name) {
  const rank = question.ranks[name];
  if (rank === undefined || question.relevant.length === 0) return element("td", "n");
  const cell = element("td", rank === 1 ? "n quiet" : inTop(rank) ? "n top" : "n top worse", rank ?? `>${depth}`);
  cell.dataset.name = name;
  return cell;
}

const typeOf = ({ type }) => (root.lang === "ja" && Object.hasOwn(types, type) ? types[type] : type);

function row(question) {
  const { critical, relevant, none } = words[root.lang];
  const mark = question.critical ? [" ", element("span", "tag", critical)] : [];
  const lines = [[relevant, question.relevant], ...Object.entries(question.first)].map(([name, ids]) =>
    element("p", "", element("b", "", name), ` ${ids.join(", ") || none}`),
  );
  const details = element("details", "", element("summary", "", question.text, ...mark), ...lines);
  const ranks = columns.map((name) => rankCell(question, name));
  return element("tr", "", element("td", "", details), element("td", "quiet", typeOf(question)), ...ranks);
}

function draw() {
  const [search, filter, shown, rows, more] = ["search", "filter", "shown", "rows", "more"].map(part);
  const [pair, direction] = filter.value.split(" ");
  const chosen = direction ? moves[pair][direction].map((id) => byId.get(id)) : questions.filter(filters[pair]);
  const wanted = fold(search.value).split(/\s+/);
  const found = chosen.filter((question) => {
    question.folded ??= fold([question.id, question.text, question.type, types[question.type], ...question.relevant].join("\n"));
    return wanted.every((word) => question.folded.includes(word));
  });
  rows.replaceChildren(...found.slice(0, limit).map(row));
  shown.value = `${found.length.toLocaleString("en")} / ${questions.length.toLocaleString("en")}`;
  more.hidden = found.length <= limit;
}

// The report that is not shown waits in the template.
function switchLanguage() {
  const [report, translation] = [part("report"), part("translation")];
  const shown = [...report.childNodes];
  report.replaceChildren(translation.content);
  translation.content.append(...shown);
  [root.lang, translation.lang] = [translation.lang, root.lang];
}

function show() {
  part("language").hidden = false;
  draw();
}

document.addEventListener("input", () => {
  limit = PAGE;
  draw();
});
document.addEventListener("click", ({ target }) => {
  if (target.id === "more") {
    limit *= 4;
    draw();
  } else if (target.id === "language") {
    switchLanguage();
    show();
    part("language").focus();
  }
});
if (navigator.language.startsWith("ja") !== (root.lang === "ja")) switchLanguage();
show();
