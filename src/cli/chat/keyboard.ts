import { createInterface, type Key } from "node:readline";
import { parseCommand } from "../../core/commands.ts";
import { remark, write } from "../console.ts";

/** Has the terminal mark the start and the end of what is pasted. */
const PASTE_MARKS = { on: "\x1b[?2004h", off: "\x1b[?2004l" };
/** A terminal that marks no paste sends its lines faster than anyone types. */
const PASTE_GAP_MS = 20;

interface Handlers {
  onEntry(text: string): void;
  /** Ctrl-C with nothing typed. */
  onInterrupt(): void;
}

/**
 * Shares a terminal between a person who types and a turn that prints. Output waits while something is half typed.
 * So a question is only ever answered by an entry that was begun after it was shown.
 */
export function openKeyboard({ onEntry, onInterrupt }: Handlers) {
  const { stdin, stdout, stderr } = process;
  const editor = createInterface({ input: stdin, output: stderr, terminal: true, historySize: 200 });
  const { promise: closed, resolve: onClose } = Promise.withResolvers<void>();
  /** The finished lines of the entry that is being typed. */
  let lines: string[] = [];
  let question: { label: string; answer(text?: string): void } | undefined;
  let [isBusy, isPasting, isPromptShown, isMidLine, isClosed] = [false, false, false, false, false];
  let gap: NodeJS.Timeout | undefined;
  let lastWriter: unknown;
  const waiting: (() => void)[] = [];

  const isTyping = () => !isClosed && (isPasting || editor.line !== "" || lines.length > 0);

  function endLine(): void {
    if (isMidLine) stderr.write("\n");
    isMidLine = false;
  }

  function showPrompt(): void {
    if (isPromptShown || isClosed) return;
    endLine();
    editor.setPrompt(lines.length > 0 ? "… " : (question?.label ?? "> "));
    editor.prompt(true);
    isPromptShown = true;
  }

  /** Prints what has waited, and then the prompt if an entry is wanted. */
  function redraw(): void {
    if (isTyping()) return;
    if (isPromptShown) stderr.write("\r\x1b[K");
    isPromptShown = false;
    for (const print of waiting.splice(0)) print();
    if (question || !isBusy) showPrompt();
  }

  function show(print: () => void): void {
    waiting.push(print);
    redraw();
  }

  function submit(): void {
    if (isPasting || editor.line !== "") return;
    const text = lines.join("\n").trimEnd();
    lines = [];
    if (text && question && !parseCommand(text)) question.answer(text);
    else if (text) onEntry(text);
    redraw();
  }

  function beforeKey(_: unknown, { name, ctrl }: Key): void {
    if (name === "paste-start" || name === "paste-end") isPasting = name === "paste-start";
    if (!(ctrl && name === "c")) showPrompt();
  }

  editor.on("line", (line) => {
    const goesOn = !isPasting && line.endsWith("\\");
    lines.push(goesOn ? line.slice(0, -1) : line);
    isPromptShown = false;
    clearTimeout(gap);
    if (isPasting || goesOn) showPrompt();
    else gap = setTimeout(submit, PASTE_GAP_MS);
  });
  editor.on("SIGINT", () => {
    if (!isTyping()) return onInterrupt();
    clearTimeout(gap);
    [lines, isPasting] = [[], false];
    editor.write(null, { ctrl: true, name: "e" });
    editor.write(null, { ctrl: true, name: "u" });
  });
  // Under the launcher nothing would suspend this process, and readline would wait for ever to be resumed.
  editor.on("SIGTSTP", () => {});
  editor.on("close", () => {
    isClosed = true;
    clearTimeout(gap);
    stdin.off("keypress", beforeKey).off("keypress", redraw);
    redraw();
    endLine();
    stderr.write(PASTE_MARKS.off);
    onClose();
  });
  stdin.prependListener("keypress", beforeKey).on("keypress", redraw);
  stderr.write(PASTE_MARKS.on);

  return {
    /** Resolves at Ctrl-D. */
    closed,
    close: () => editor.close(),

    /** While it is busy, the prompt appears only when a key is pressed. */
    setBusy(busy: boolean): void {
      isBusy = busy;
      redraw();
    },

    /** Gives a function that prints words. Those of two such functions never share a line. */
    writer() {
      const print = (text: string) =>
        show(() => {
          if (lastWriter !== print) endLine();
          lastWriter = print;
          write(stdout, text);
          if (text && stdout.isTTY) isMidLine = !text.endsWith("\n");
        });
      return print;
    },

    remark: (line: string) =>
      show(() => {
        endLine();
        remark(line);
      }),

    /** Gives the next entry that is not a slash command, or undefined once `signal` aborts. */
    ask(label: string, signal: AbortSignal): Promise<string | undefined> {
      const { promise, resolve } = Promise.withResolvers<string | undefined>();
      const asked = {
        label,
        answer(text?: string): void {
          if (question === asked) question = undefined;
          resolve(text);
          redraw();
        },
      };
      signal.addEventListener("abort", () => asked.answer());
      show(() => {
        if (!signal.aborted) question = asked;
      });
      return promise;
    },
  };
}
