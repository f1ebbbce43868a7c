// The key is kept for as long as the tab is open, and never goes into an address.
const KEY = "ragpipe.key";

export const key = () => sessionStorage.getItem(KEY) ?? "";

// A header cannot hold the full-width letters that an IME types.
export const setKey = (typed) => sessionStorage.setItem(KEY, typed.normalize("NFKC").replace(/[^!-~]/g, ""));

async function send(path, signal, body) {
  const response = await fetch(path, {
    signal,
    headers: { "Content-Type": "application/json", ...(key() && { Authorization: `Bearer ${key()}` }) },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const json = async (path, signal, body) => (await send(path, signal, body)).json();

// Server-sent events, as [name, data]. EventSource can send neither a body nor a key.
export async function* events(path, signal, body) {
  const reader = (await send(path, signal, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (unfinished + read.value).split("\n\n");
    unfinished = blocks.pop();
    for (const block of blocks) {
      const [name, data] = block.split("\n").map((line) => line.slice(line.indexOf(" ") + 1));
      yield [name, JSON.parse(data)];
    }
  }
}
