import { existsSync, globSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { FIELDS, JOB_FIELDS } from "../src/agents/fields.ts";
import { createProgram } from "../src/cli/command-tree.ts";
import { COMMANDS } from "../src/core/commands.ts";
import { DEFAULT_SETTINGS } from "../src/core/settings.ts";
import { Environment } from "../src/daemon/config.ts";
import { REPO } from "./support/checkout.ts";
import { PAGES, pageAt, rowsOf } from "./support/manual.ts";

const textsOf = (page, type) => page.tokens.filter((token) => token.type === type).map((token) => token.text);
const namesIn = (cell) => [...cell.matchAll(/`\/?([\w-]+)[^`]*`/g)].map(([, name]) => name);

/** What `find` gives for each page, with the page's name in front. */
const onAnyPage = (find) => PAGES.flatMap((page) => find(page).map((found) => `${page.path}: ${found}`));

describe("links", () => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");

  function linksOf(page) {
    const images = textsOf(page, "html").flatMap((html) => [...html.matchAll(/src="([^"]+)"/g)].map(([, src]) => src));
    return [...page.tokens.flatMap((token) => token.href ?? []), ...images]
      .filter((href) => !/^[a-z]+:/.test(href))
      .map((href) => {
        const [file, anchor] = href.split("#");
        return { href, anchor, path: file ? join(dirname(page.path), file) : page.path };
      });
  }

  const holds = ({ path, anchor }) =>
    existsSync(join(REPO, path)) && (!anchor || textsOf(pageAt(path), "heading").map(anchorOf).includes(anchor));

  test("each leads to a file and a heading that exist", () => {
    expect(onAnyPage((page) => linksOf(page).flatMap((link) => (holds(link) ? [] : link.href)))).toEqual([]);
  });

  test("the README leads to every page and picture", () => {
    const linked = linksOf(pageAt("README.md")).map(({ path }) => path);
    expect(readdirSync(join(REPO, "docs")).filter((name) => !linked.includes(`docs/${name}`))).toEqual([]);
  });
});

describe("commands", () => {
  const program = createProgram();
  const allOptions = ({ options, commands }) => [...options, ...commands.flatMap(allOptions)];

  /** The words after each `tandem` on a page. A quoted text counts as one word, and "…" ends a command. */
  function commandsOn(page) {
    const blocks = page.tokens.filter(({ type, lang }) => type === "code" && ["sh", "console"].includes(lang));
    const script = [...blocks.map(({ text }) => text.replaceAll("\\\n", " ")), ...textsOf(page, "codespan")]
      .map((text) => text.replace(/'[^'\n]*'|"[^"\n]*"/g, "TEXT"))
      .join("\n");
    const start = /(?:^ *|[$|:] |\(|-- )tandem |npm (?:start|run dev)(?: --silent)? -- /gm;
    return [...script.matchAll(new RegExp(`(?:${start.source})([^\\n#|&;<>)…]*)`, "gm"))].map(([, rest]) =>
      rest.trim(),
    );
  }

  /** The first word that `tandem` would refuse. Arguments may be left out, as they are in a sentence. */
  function wrongWord(words, command = program, operands = 0) {
    const [word, ...rest] = words;
    if (!word || word === "--help") return undefined;
    const fallback = command.commands.find((one) => one.name() === command._defaultCommandName);
    if (/^-./.test(word)) {
      const options = [command, fallback, command.parent, program].flatMap((one) => one?.options ?? []);
      const option = options.find(({ long, short }) => word === long || word === short);
      return option ? wrongWord(option.required ? rest.slice(1) : rest, command, operands) : word;
    }
    const named = command.commands.find((one) => [one.name(), ...one.aliases()].includes(word));
    if (named && operands === 0) return wrongWord(rest, named);
    if (fallback) return wrongWord(words, fallback);
    if (command === program && /^[A-Z]+$/.test(word)) return undefined;
    const expected = command.registeredArguments;
    return operands < expected.length || expected.at(-1)?.variadic ? wrongWord(rest, command, operands + 1) : word;
  }

  test.each([
    ["agent add a.md --vault work", undefined],
    ["agent ad a.md", "ad"],
    ["agent add a.md b.md", "b.md"],
    ["agent add a.md --cron TEXT", "--cron"],
  ])("in `tandem %s`, the wrong word is %s", (line, word) => {
    expect(wrongWord(line.split(" "))).toBe(word);
  });

  test("each that the manual shows exists, with its flags", () => {
    expect(commandsOn(pageAt("docs/assistant.md"))).toContain("agent add scout.md");
    // The toy transport and its flag exist only once the reader of CONTRIBUTING.md has added them.
    const isRefused = (line) => !line.includes("--transport toy") && wrongWord(line.split(/\s+/));
    expect(onAnyPage((page) => commandsOn(page).filter(isRefused))).toEqual([]);
  });

  test("each flag that is named by itself belongs to some command", () => {
    const ofOtherPrograms = ["--install-links", "--prefix", "--silent", "--local", "--header", "--inference-path"];
    const known = ["--help", ...allOptions(program).map(({ long }) => long), ...ofOtherPrograms];
    const flagsOn = (page) => textsOf(page, "codespan").flatMap((code) => /^--[\w-]+/.exec(code) ?? []);
    expect(onAnyPage((page) => flagsOn(page).filter((flag) => !known.includes(flag)))).toEqual([]);
  });

  test("every chat command is listed", () => {
    const listed = rowsOf("docs/conversations.md", "Chat commands").flatMap(([names]) => namesIn(names));
    expect(listed.sort()).toEqual(Object.keys(COMMANDS).sort());
  });
});

describe("the reference", () => {
  /** A table's defaults by name. One that is a plain value is written as code, and any other is described in words. */
  function listed(heading) {
    const entries = rowsOf("docs/reference.md", heading).flatMap(([names, , fallback]) =>
      namesIn(names).map((name) => [name, /^`([^`]+)`$/.exec(fallback)?.[1]]),
    );
    return Object.fromEntries(entries);
  }

  const plain = (value) => (value === undefined || typeof value === "object" ? undefined : String(value));
  const mapValues = (object, change) =>
    Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
  const defaultsOf = (shape) => mapValues(shape, (schema) => plain(schema.safeParse(undefined).data));

  test("has every field of an agent, with its default", () => {
    expect(listed("Agent fields")).toStrictEqual(defaultsOf(FIELDS));
  });

  test("has every field of a job that people write", () => {
    const { madeBy, thread, person, origin, hops, ...written } = JOB_FIELDS;
    expect(listed("Job fields")).toStrictEqual(defaultsOf(written));
  });

  test("has every setting, with its default", () => {
    expect(listed("Settings")).toStrictEqual(mapValues(DEFAULT_SETTINGS, plain));
  });

  test("has every variable of the daemon, with its default", () => {
    const ofHub = rowsOf("docs/parachute-compatibility.md", "Variables").map(([name]) => [namesIn(name)[0], undefined]);
    // The sandbox's default depends on the platform.
    expect({ ...Object.fromEntries(ofHub), ...listed("Variables") }).toMatchObject({
      ...defaultsOf(Environment.shape),
      TANDEM_SANDBOX: undefined,
    });
  });

  test("the manual names no variable that the code does not know", () => {
    const files = globSync("{src,bin,scripts}/**/*.{ts,js}", { cwd: REPO });
    const code = files.map((file) => readFileSync(join(REPO, file), "utf8")).join();
    const unknownOn = ({ text }) => (text.match(/\bTANDEM_[A-Z_]+/g) ?? []).filter((name) => !code.includes(name));
    expect(onAnyPage(unknownOn)).toEqual([]);
  });
});

describe("the architecture", () => {
  test("names only files that exist", () => {
    const paths = textsOf(pageAt("docs/architecture.md"), "codespan").filter((code) =>
      /^[\w/-]+\/([\w-]+\.ts)?$/.test(code),
    );
    expect(paths).toContain("turns/turn.ts");
    expect(paths.filter((path) => path !== "src/" && !existsSync(join(REPO, "src", path)))).toEqual([]);
  });

  test("lists every folder", () => {
    const folders = rowsOf("docs/architecture.md", "Folders").flatMap(([names]) => namesIn(names));
    expect(folders.sort()).toEqual(readdirSync(join(REPO, "src")).sort());
  });
});
