import type { Outgoing } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";

const MOST_OPTIONS = 20;

export const STALE_BUTTON = "That button no longer works.";

/** The only place where buttons are made. A press stands for the words that a person could have typed. */
export function buttonsFor({ id, kind, options, onlyOnce }: NonNullable<Outgoing["request"]>) {
  const button = (label: string, choice: string | number) => ({ label, value: `${id}:${choice}` });
  if (kind === "question") {
    const picks = options.slice(0, MOST_OPTIONS).map((label, at) => button(oneLine(label, 60) || "(no label)", at + 1));
    return [...picks, button("Do not answer", "deny")];
  }
  const always = kind === "tool" && !onlyOnce ? [button("Always", "always")] : [];
  return [button("Allow", "allow"), ...always, button("Deny", "deny")];
}

/** Undefined for a value that no button of ours has. */
export function readPress(value = ""): { text: string; question?: string } | undefined {
  const [, id, verdict, option] = /^([a-z]+):(?:(allow|always|deny)|(\d{1,2}))$/.exec(value) ?? [];
  if (verdict) return { text: `/${verdict} ${id}` };
  return option ? { text: option, question: id } : undefined;
}
