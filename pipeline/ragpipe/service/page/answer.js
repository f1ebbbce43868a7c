// The language model's answer, whose citations open their passages.

import * as address from "./address.js";
import { element } from "./dom.js";
import { fileName } from "./results.js";
import { place, words } from "./words.js";

const CITATION = /([[［【][\d０-９,、， ]{1,40}[\]］】])/;

function cited(bracket, passages) {
  const numbers = bracket.normalize("NFKC").match(/\d+/g) ?? [];
  const found = numbers.map((number) => passages.find((passage) => passage.number === Number(number)));
  if (!found.some(Boolean)) return bracket;
  return found.filter(Boolean).map((passage) => {
    return Object.assign(address.link(address.reading(passage), "citation", String(passage.number)), { title: passage.heading });
  });
}

function source(passage) {
  const name = passage.heading.replaceAll(" > ", " › ") || fileName(passage.source) || passage.doc_id;
  const where = [fileName(passage.source), place(passage.location)].filter(Boolean).join(" · ");
  return element("li", "", address.link(address.reading(passage), "", element("span", "citation", String(passage.number)), name), " ", element("span", "faint", where));
}

// Until the answer is whole there are no passages, and its citations are plain text.
export function answer({ answer: text, passages = [], citations = [], failed }) {
  const pieces = text.split(CITATION).flatMap((piece, number) => (number % 2 ? cited(piece, passages) : piece));
  return [
    element("h2", "", words().answer, element("span", "faint", words().answerCaution)),
    element("p", "", text ? pieces : !failed && element("span", "faint", words().answering)),
    failed ? element("p", "faint", words().answerFailed) : "",
    element("ol", "", passages.filter((passage) => citations.includes(passage.number)).map(source)),
  ];
}
