import { randomBytes } from "node:crypto";
import type { Outgoing } from "../../core/ports/channel.ts";
import { splitMarkdown } from "./split.ts";
import { UNFINISHED, unsentFile } from "./words.ts";

/** One call to a service that takes Markdown: some text, or the message's file at that place. */
export interface Step {
  text: string;
  file?: number;
  /** With this and the time, the service can tell whether a call that broke off has arrived. */
  key: string;
  madeAt: number;
}

export const stepOf = (text: string, file?: number): Step => ({
  text,
  file,
  key: randomBytes(12).toString("hex"),
  madeAt: Date.now(),
});

interface Limits {
  /** Makes Markdown into the service's own. */
  render(markdown: string): string;
  length: number;
  maxFileMb: number;
}

export function stepsFor({ text, isPartial, files }: Outgoing, { render, length, maxFileMb }: Limits): Step[] {
  const textSteps = (markdown: string) => splitMarkdown(render(markdown), length).map((part) => stepOf(part));
  const uploads = files.flatMap((file, at) => {
    if (file.bytes.length === 0) return textSteps(unsentFile(file, "it is empty"));
    if (file.bytes.length > maxFileMb * 2 ** 20) return textSteps(unsentFile(file, `it is over ${maxFileMb} MB`));
    return stepOf("", at);
  });
  return [...textSteps(text), ...(isPartial ? textSteps(UNFINISHED) : []), ...uploads];
}
