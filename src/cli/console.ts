import { readFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { getStreamAsBuffer, MaxBufferError } from "get-stream";
import { messageOf, TandemError } from "../core/errors.ts";
import { MAX_UPLOAD_BYTES } from "../core/message.ts";
import { localTime, oneLine } from "../core/text.ts";

const TERMINAL_MS = 100;
const LOG_MS = 5000;

/** A model's text must not be able to drive a terminal. A pipe gets it as it is. */
export function write(stream: NodeJS.WriteStream, output: string): void {
  stream.write(stream.isTTY ? output.replace(/[^\P{Cc}\n\t]/gu, "\uFFFD") : output);
}

export const print = (line: string) => write(process.stdout, `${line}\n`);

/** For what is not the command's result. */
export const remark = (line: string) => write(process.stderr, `${withCommandName(line)}\n`);

export const withCommandName = (line: string) => line.replace(/`tandem\b/g, `\`${commandName()}`);

/** How this user runs Tandem. A checkout has no `tandem` on PATH. */
export const commandName = () =>
  ({ start: "npm start --", dev: "npm run dev --" })[process.env.npm_lifecycle_event ?? ""] ?? "tandem";

/** An ISO time in this machine's zone. Only JSON keeps the ISO form. */
export const shownTime = (at: string | null | undefined) => (at ? localTime(new Date(at)) : "");

export const printJson = (value: unknown) => print(JSON.stringify(value, null, 2));

export const megabytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MB`;

/** Prints items as JSON, or as a table with one column for each entry of `columns`. */
export function printList<Item>(
  items: Item[],
  { json }: { json?: boolean },
  columns: Record<string, (item: Item) => unknown>,
): void {
  if (json) printJson(items);
  else if (items.length === 0) remark("There are none.");
  else printTable(items, columns);
}

function printTable<Item>(items: Item[], columns: Record<string, (item: Item) => unknown>): void {
  const cells = (item: Item) => Object.values(columns).map((cell) => oneLine(String(cell(item) ?? ""), 400));
  const rows = [Object.keys(columns), ...items.map(cells)];
  const widths = Object.keys(columns).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  for (const row of rows)
    print(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    );
}

type Prompts = typeof import("@clack/prompts");
type PromptOptions = { output: NodeJS.WriteStream; signal: AbortSignal };

/** Shows one prompt on stderr. Gives undefined at Ctrl-C or Ctrl-D, or once `signal` aborts. */
async function prompt<Value>(
  show: (prompts: Prompts, options: PromptOptions) => Promise<Value | symbol>,
  signal?: AbortSignal,
): Promise<Value | undefined> {
  const prompts = await import("@clack/prompts");
  const ended = new AbortController();
  // Left to itself, Ctrl-D closes a prompt's input, and the prompt waits for ever.
  const onKey = (key: string) => key === "\x04" && ended.abort();
  process.stdin.prependListener("keypress", onKey);
  try {
    const either = AbortSignal.any([ended.signal, ...(signal ? [signal] : [])]);
    const answer = await show(prompts, { output: process.stderr, signal: either });
    return typeof answer === "symbol" ? undefined : answer;
  } finally {
    process.stdin.off("keypress", onKey);
  }
}

/** Asks for a line of text, which may be empty. Undefined if the person cancels. */
export const promptFor = (kind: "text" | "password", message: string, signal?: AbortSignal) =>
  prompt<string>(async (prompts, options) => (await prompts[kind]({ ...options, message })) ?? "", signal);

/** Asks a question of yes or no, with no as the default. Undefined if the person cancels. */
export const promptYesOrNo = (message: string, signal?: AbortSignal) =>
  prompt<boolean>((prompts, options) => prompts.confirm({ ...options, message, initialValue: false }), signal);

/** Gives the key of the chosen label. Undefined if the person cancels. */
export function promptChoice(message: string, labels: Record<string, string>, signal?: AbortSignal) {
  const choices = Object.entries(labels).map(([value, label]) => ({ value, label }));
  return prompt<string>((prompts, options) => prompts.select({ ...options, message, options: choices }), signal);
}

/** Asks for a secret without showing it, or reads it from a pipe. It is never an argument, which others can see. */
export async function readSecret(message: string): Promise<string> {
  if (!process.stdin.isTTY) return (await text(process.stdin)).replace(/^\uFEFF|\r?\n$/g, "");
  const secret = await promptFor("password", message);
  if (secret === undefined) throw new TandemError("invalid_request", "Cancelled. Nothing was stored.");
  return secret;
}

/** Asks a question of yes or no. The answer is no where there is no terminal to ask at. */
export const confirm = async (message: string) =>
  process.stdin.isTTY === true && (await promptYesOrNo(message)) === true;

/** Reads a file, or stdin for `-`. That is read as a stream, since a pipe's writer may be slow. */
export async function readUserFile(file: string): Promise<Buffer> {
  if (file === "-") return readStdin(MAX_UPLOAD_BYTES, "Give less.");
  return readFile(file).catch((error) => {
    throw new TandemError("not_found", `${file} cannot be read (${messageOf(error).split(",")[0]}). Check the path.`);
  });
}

/** `fix` is for input that is longer than `maxBytes`. */
export function readStdin(maxBytes: number, fix: string): Promise<Buffer> {
  return getStreamAsBuffer(process.stdin, { maxBuffer: maxBytes }).catch((error) => {
    if (!(error instanceof MaxBufferError)) throw error;
    throw new TandemError("too_large", `The input is over ${megabytes(maxBytes)}, so nothing was sent. ${fix}`);
  });
}

/** Shows how far a long command has come: on a terminal as one line that goes at the end, else a line now and then. */
export function showProgress({ onlyOnTerminal = false } = {}) {
  const { isTTY } = process.stderr;
  let shownAt = performance.now();
  const clear = () => void (isTTY && process.stderr.write("\r\x1b[K"));
  return {
    clear,
    update(line: string): void {
      if (performance.now() - shownAt < (isTTY ? TERMINAL_MS : LOG_MS)) return;
      shownAt = performance.now();
      if (isTTY) process.stderr.write(`\r${line}\x1b[K`);
      else if (!onlyOnTerminal) remark(line);
    },
    [Symbol.dispose]: clear,
  };
}
