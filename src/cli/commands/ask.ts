import { basename } from "node:path";
import { type Command, Option } from "commander";
import { TandemError } from "../../core/errors.ts";
import type { Client } from "../client.ts";
import { print, printJson, readUserFile, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { secondsIn } from "../duration.ts";
import { type Draft, exchange, howToFollow, peekAtThread, type Sent, send, subjectWarning } from "../exchange.ts";
import { EXIT, UsageError } from "../exit-codes.ts";
import { hasPipedInput, readPipedText } from "../piped-input.ts";
import { STANDARD_STREAMS } from "../screen.ts";
import { createTurnPrinter } from "../turn-printer.ts";

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export interface ThreadOptions {
  subject?: string;
  thread?: string;
  new?: boolean;
}

interface Options extends ThreadOptions {
  file?: string[];
  /** True with --wait, and false with --no-wait. */
  wait?: boolean;
  timeout?: string;
  final?: boolean;
  json?: boolean;
  automated?: boolean;
}

export const placeOf = (options: ThreadOptions) => ({
  subject: options.subject,
  threadId: options.thread,
  newThread: options.new,
});

export const withThreadOptions = (command: Command) =>
  command
    .argument("<agent>", "an agent or a channel")
    .option("--subject <subject>", "the thread, for a multi-threaded agent")
    .option("--thread <id>", "a thread to go on with, from `tandem thread list`")
    .addOption(new Option("--new", "open a new thread").conflicts("thread"));

export function addAskCommand(program: Command, context: Context): void {
  withThreadOptions(program.command("ask"))
    .description("send a message and print the reply as it comes")
    .argument("[text...]", "the message; - as the last word adds what is on stdin")
    .option("--file <path>", "attach a file, or stdin with -; may be repeated", (file, files: string[] = []) => [
      ...files,
      file,
    ])
    .option("--wait", "keep waiting when the message is held")
    .option("--no-wait", "print the message's id once it is stored, and leave")
    .option("--timeout <time>", "stop waiting after this long, such as 90s or 5m; the turn goes on")
    .addOption(new Option("--final", "print only the last part of the reply, once it is complete").conflicts("json"))
    .option("--json", "print the reply as JSON, or your own message with its state if there is none")
    .option("--automated", "no person wrote this, so the agent may stay silent")
    // A text may well start with a dash, as a list does. Only a word that looks like an option is refused as one.
    .allowUnknownOption()
    .action(async (channel: string, words: string[], options: Options) => {
      const stray =
        !process.argv.includes("--") && [channel, ...words].find((word) => /^--?[a-z][\w-]*(=|$)/i.test(word));
      if (stray) throw new UsageError(`There is no option ${stray}. To send it as text, put -- before it.`);
      if (words.length === 0)
        throw new UsageError(`Give the message, or - to read it from stdin. \`tandem chat ${channel}\` converses.`);
      if (options.wait === false && options.final)
        throw new UsageError("With --no-wait there is no reply to print. Leave out --final.");
      const timeoutMs =
        options.timeout !== undefined && Math.min(secondsIn("--timeout", options.timeout) * 1000, LONGEST_TIMER_MS);
      const { client } = context;
      const draft = await draftOf(words, options);
      const signal = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
      process.exitCode = await ask(client, channel, draft, options, signal);
    });
}

/** Stdin is read only on request: in a `while read` loop it is the loop's, and under a scheduler it may never end. */
async function draftOf(words: string[], { file: paths = [], ...options }: Options): Promise<Draft> {
  const addsInput = words.at(-1) === "-";
  const readers = paths.filter((path) => path === "-").length + Number(addsInput);
  if (readers > 1) throw new UsageError("Stdin can be read only once. Give - either as the last word or to --file.");
  const files = await Array.fromAsync(paths, async (path) => ({
    name: path === "-" ? "stdin" : basename(path),
    base64: (await readUserFile(path)).toString("base64"),
  }));
  if (readers === 0 && hasPipedInput())
    remark("warning: stdin is not sent. To send it, add - as the last word. To leave it unread, add </dev/null.");
  const parts = addsInput ? [words.slice(0, -1).join(" "), await readPipedText()] : [words.join(" ")];
  return {
    text: parts.filter(Boolean).join("\n\n"),
    ...placeOf(options),
    automated: options.automated,
    files,
  };
}

/** Gives the exit code. */
async function ask(client: Client, channel: string, draft: Draft, options: Options, signal?: AbortSignal) {
  const { wait, final, json, timeout } = options;
  using printer = createTurnPrinter(client, STANDARD_STREAMS, { isQuiet: final || json });
  let sent: Sent | undefined;

  async function onSent(stored: Sent): Promise<void> {
    sent = stored;
    const warning = await subjectWarning(client, draft, stored, signal);
    if (warning) remark(warning);
  }

  try {
    if (wait === false) {
      const stored = await send(client, channel, draft, signal);
      await onSent(stored);
      if (json) printJson(stored);
      else print(stored.id);
      return EXIT.ok;
    }
    const { message, reply } = await exchange(client, channel, draft, { printer, wait, signal, onSent });
    if (json) printJson(reply ?? message);
    else if (final && reply) print(reply.finalText ?? reply.text);
    // The chat is told so too, but only after the reply that ends this command.
    if ((await peekAtThread(client, message.threadId, signal))?.planning === "proposed")
      printer.aside(`A plan is waiting. To go ahead: \`tandem ask ${channel} --thread ${message.threadId} yes\`.`);
    return reply || (draft.automated && message.state === "answered") ? EXIT.ok : EXIT.failure;
  } catch (error) {
    if (!signal?.aborted) throw error;
    if (!sent)
      throw new TandemError(
        "not_running",
        `Tandem did not confirm the message within --timeout ${timeout}. See \`tandem messages ${channel}\` before you send it again.`,
      );
    printer.aside(`There is no reply within --timeout ${timeout}. ${howToFollow(sent)}`);
    if (json) printJson(sent);
    return EXIT.waiting;
  }
}
