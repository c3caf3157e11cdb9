import { expect, test } from "vitest";
import { OWNER } from "../support/vault.ts";
import { idsIn, openerWith } from "./vault-queries.ts";

const FILLER = "Nothing of note happened that day, and the weather stayed mild. ";

export function rankingContract(open, { isRemote }) {
  const openWith = openerWith(open);
  const ranked = (vault, search, more = {}) => idsIn(vault, { search, sort: "relevance", ...more });
  const marked = ({ passage, matches }) => matches.map(([start, end]) => passage.slice(start, end));

  test("a question finds the note with the best passage, and a message comes after every note", async () => {
    const question = "When did we last have the boiler looked at?";
    await using vault = await openWith({
      log: { content: `${FILLER.repeat(300)}\n\n- The **boiler** was looked over by [[People/Ray|Ray]].\n${FILLER}` },
      apart: { content: `A boiler. ${FILLER.repeat(300)} We looked.` },
      common: { content: "When did we have the time at all?" },
      asked: { content: question, tags: ["agent/message"] },
      chat: { content: "the last bus", tags: ["agent/message"] },
    });
    expect(await ranked(vault, question)).toBe("log apart asked chat");
    expect(await ranked(vault, question, { offset: 1, limit: 2 })).toBe("apart asked");
    expect(await ranked(vault, question, { tag: ["agent/message"] })).toBe("asked chat");
    expect(await ranked(vault, 'boiler "looked over"')).toBe("log");
    expect(await ranked(vault, "at all")).toBe("common asked");
    expect(await ranked(vault, '?! ""')).toBe("");
    const [hit] = (await vault.query({ search: question, sort: "relevance", include_content: true })).notes;
    expect(hit.passage).toMatch(/^The boiler was looked over by Ray\./);
    expect(marked(hit)).toEqual(["boiler", "looked"]);
    expect(hit.content).toContain("**boiler**");
  });

  test("an exact title comes first", async () => {
    await using vault = await openWith({
      file: { path: "Home/The Garden", content: "Roses grow in this garden." },
      heading: { content: "# The garden\nTulips." },
      partly: { path: "Garden shed", content: "Garden tools." },
      often: { content: "The garden, the garden and the garden." },
    });
    expect(await ranked(vault, "the garden")).toMatch(/^file heading \w+ \w+$/);
  });

  test("the latest change comes first", async () => {
    await using vault = await openWith({ a: { tags: ["x"] }, b: {}, c: { tags: ["x"] } });
    const { updatedAt } = await vault.get("c");
    await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(updatedAt));
    await vault.update("a", { append: "!", force: true }, OWNER);
    expect(await idsIn(vault, { sort: "updated" })).toBe("a c b");
    expect(await idsIn(vault, { sort: "updated", tag: ["x"], offset: 1 })).toBe("c");
    for (const [query, fix] of [
      [{ sort: "relevance", search: " " }, 'Add "search"'],
      [{ sort: "relevance", search: "a", cursor: "" }, 'page with "offset"'],
      [{ sort: "updated", cursor: "" }, 'Drop "sort"'],
      [{ sort: "relevance", search: `"${"a ".repeat(65)}"` }, "Quote fewer"],
      [{ search: "a", prefix: true }, 'Set "sort" to relevance'],
    ])
      await expect(vault.query(query)).rejects.toThrow(fix);
  });

  // The rest needs more than a remote vault's plain search gives.
  if (isRemote) return;

  test("aliases and tags count in a ranked search alone, and follow each change", async () => {
    await using vault = await openWith({
      alias: { metadata: { aliases: ["Furnace"] } },
      tag: { tags: ["home/furnaces"] },
      body: { content: "A furnace." },
    });
    expect(await ranked(vault, "furnace")).toMatch(/^alias (tag body|body tag)$/);
    expect(await idsIn(vault, { search: "furnace" })).toBe("body");
    await vault.update("alias", { metadata: { aliases: "Stove" }, force: true }, OWNER);
    expect(await ranked(vault, "stoves")).toBe("alias");
  });

  test("with prefix, a note is found at each letter of a word", async () => {
    await using vault = await openWith({
      a: { content: "Running, hoping, Café organizations." },
      b: { tags: ["plumbing"] },
      c: { content: "run hop organ" },
    });
    for (const [word, id] of Object.entries({
      running: "a",
      hoping: "a",
      café: "a",
      organizations: "a",
      plumbing: "b",
    }))
      for (let end = 2; end <= word.length; end++)
        expect(await ranked(vault, word.slice(0, end), { prefix: true }), word.slice(0, end)).toContain(id);
    expect(await ranked(vault, "runni", { prefix: true })).toBe("a");
    expect(await ranked(vault, "runni")).toBe("");
    expect(await ranked(vault, "runni ", { prefix: true })).toBe("");
  });

  test("questions in Chinese and Japanese need no spaces", async () => {
    await using vault = await openWith({
      zh: { content: "三月请师傅来检查了锅炉，一切正常。" },
      pot: { content: "我们的新锅是什么时候买的？炉子也旧了。" },
      ja: { content: "十月にボイラーの点検をしてもらった。" },
      trip: { content: "旅行はいつでしたか。" },
    });
    const best = async (search) => (await vault.query({ search, sort: "relevance" })).notes[0];
    expect(await best("我们上次检查锅炉是什么时候？")).toMatchObject({ id: "zh" });
    expect(marked(await best("ボイラーを最後に点検したのはいつですか"))).toEqual(["ボイラー", "点検"]);
  });
}
