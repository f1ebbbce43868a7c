// The right answers that a person has marked. They stay in this browser until they are downloaded.

const STORE = "ragpipe.marks";

// Read on every use, so that two tabs do not undo each other.
const read = () => new Map(JSON.parse(localStorage.getItem(STORE) ?? "[]"));

export const count = () => read().size;

export const has = (question, documentId) => read().get(question)?.includes(documentId) ?? false;

export const clear = () => localStorage.removeItem(STORE);

export function toggle(question, documentId) {
  const marks = read();
  const relevant = new Set(marks.get(question));
  if (!relevant.delete(documentId)) relevant.add(documentId);
  if (relevant.size) marks.set(question, [...relevant]);
  else marks.delete(question);
  localStorage.setItem(STORE, JSON.stringify([...marks]));
}

export function download() {
  const lines = [...read()].map(([question, relevant]) => JSON.stringify({ question, relevant }) + "\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/x-ndjson" }));
  link.download = "questions.jsonl";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 10000);
}
