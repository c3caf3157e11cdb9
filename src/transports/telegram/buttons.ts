import type { InlineKeyboardMarkup } from "grammy/types";
import type { Outgoing } from "../../core/ports/channel.ts";
import { oneLine } from "../../core/text.ts";

const MOST_OPTIONS = 20;

/** The only place where buttons are made. A press stands for the words that a person could have typed. */
export function keyboardFor({ id, kind, options, onlyOnce }: NonNullable<Outgoing["request"]>): InlineKeyboardMarkup {
  const button = (text: string, choice: string | number) => ({ text, callback_data: `${id}:${choice}` });
  if (kind === "question") {
    const picks = options
      .slice(0, MOST_OPTIONS)
      .map((label, at) => [button(oneLine(label, 60) || "(no label)", at + 1)]);
    return { inline_keyboard: [...picks, [button("Do not answer", "deny")]] };
  }
  const always = kind === "tool" && !onlyOnce ? [button("Always", "always")] : [];
  return { inline_keyboard: [[button("Allow", "allow"), ...always, button("Deny", "deny")]] };
}

/** Undefined for data that no button of ours has. */
export function readPress(data = ""): { text: string; question?: string } | undefined {
  const [, id, verdict, option] = /^([a-z]+):(?:(allow|always|deny)|(\d{1,2}))$/.exec(data) ?? [];
  if (verdict) return { text: `/${verdict} ${id}` };
  return option ? { text: option, question: id } : undefined;
}
