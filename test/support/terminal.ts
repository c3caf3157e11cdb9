import { once } from "node:events";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import { expect } from "vitest";
import WebSocket from "ws";

/** Joins a terminal by WebSocket. Rejects with `{status, code, error}` if the upgrade is refused. */
export async function connect(tandem, path, headers = { authorization: `Bearer ${tandem.token}` }) {
  const socket = new WebSocket(tandem.url.replace("http", "ws") + path, { headers });
  const news = [];
  let isAtPrompt = false;
  const decoder = new TextDecoder();
  const viewer = {
    socket,
    raw: "",
    closed: new Promise((resolve) => socket.on("close", resolve)),
    info: () => news.findLast(({ type }) => type === "state")?.terminal,
    errors: () => news.flatMap(({ error }) => error ?? []),
    text: () => stripVTControlCharacters(viewer.raw),
    type: (keys) => socket.send(Buffer.from(keys)),
    control: (message) => socket.send(JSON.stringify(message)),
    reaches: (state) => expect.poll(() => viewer.info()).toMatchObject({ state }),

    /** Claude Code moves the cursor in place of printing a space, so spaces do not count. */
    shows: (words) => expect.poll(() => viewer.text().replace(/\s/g, "")).toContain(words.replace(/\s/g, "")),

    /** Runs a command in a shell, and gives what it printed. */
    async run(command) {
      viewer.raw = "";
      viewer.type(`echo "<"start">"; ${command}; echo "<"end">"\r`);
      await viewer.shows("<end>");
      return /<start>(.*)<end>/s.exec(viewer.text())[1].replaceAll("\r", "").trim();
    },

    /** Says something to interactive Claude Code, and waits for the answer. */
    async say(words, answer) {
      if (!isAtPrompt) await viewer.shows("for shortcuts");
      isAtPrompt = true;
      viewer.raw = "";
      viewer.type(words);
      // Enter counts as part of a paste until the words have been drawn.
      await viewer.shows(words);
      viewer.type("\r");
      await viewer.shows(answer);
    },

    /** Waits for the terminal's end, and gives the reason. */
    ended: () => viewer.closed.then(() => viewer.info().reason),
    [Symbol.dispose]: () => socket.terminate(),
  };
  socket.on("message", (data, isBinary) => {
    if (isBinary) viewer.raw += decoder.decode(data, { stream: true });
    else news.push(JSON.parse(data));
  });
  const refused = once(socket, "unexpected-response").then(async ([, response]) => {
    throw { status: response.statusCode, ...JSON.parse(await text(response)) };
  });
  await Promise.race([once(socket, "open"), refused]);
  await expect.poll(viewer.info).toBeDefined();
  return viewer;
}
