import type { TelegramAccess } from "../../channels/admission.ts";
import { type Fault, faultKey } from "../../channels/faults.ts";
import type { Finding } from "../../core/finding.ts";
import type { ChannelHost } from "../../core/ports/channel.ts";
import type { Me } from "./reading.ts";

/** How long a fault that nothing is waiting on, such as one refused message, stays in the status. */
const NEWS_MS = 24 * 3600_000;

/** How a bot is doing, from what is stored. It asks Telegram nothing, so any machine can say. */
export async function statusOf(host: ChannelHost, access: TelegramAccess, file: string): Promise<Finding[]> {
  const { name, state } = host;
  const [me, rules, { requests }] = [await state.get<Me>("me"), await access.rules(), await access.forOwner.read()];
  const faults = await state.list<Fault>(faultKey());
  const findings: Finding[] = [];
  const add = (status: Finding["status"], detail: string, fix?: string) =>
    findings.push({ check: `channel ${name}`, status, detail, fix });

  if (!faults.has("")) add("ok", me ? `@${me.username} is listening.` : "The bot is connecting.");
  for (const [chat, { kind, status, detail, fix, until }] of faults) {
    if (chat === "" || Date.now() < until + (kind === "rate" ? 0 : NEWS_MS)) add(status, detail, fix);
  }

  if (rules.fileError) {
    add("fail", `${file} is invalid, so nobody is admitted. ${rules.fileError}`, "Mend the file, or remove it.");
  } else if (rules.policy === "disabled") {
    add("warn", "The bot is switched off: nobody is admitted.", `Run \`tandem channel policy ${name} pairing\`.`);
  } else if (rules.policy === "open") {
    add("warn", "Anyone on Telegram can use this bot, at your cost.", `Set "dmPolicy" to "allowlist" in ${file}.`);
  } else if (rules.people.length + rules.groups.length === 0) {
    add("warn", "Nobody is paired yet.", `Open the link from \`tandem channel invite ${name}\`.`);
  }
  for (const request of requests) {
    const who = `${request.isGroup ? "The group " : ""}${request.name}, id ${request.id},`;
    // The name is a stranger's own, and must not pass for a command of ours.
    const detail = `${who.replaceAll("`", "'")} asks to be let in.`;
    const fix = `If you know them, run \`tandem channel pair ${name} ${request.code}\`.`;
    findings.push({ check: `pairing ${name}`, status: "warn", detail, fix });
  }
  if (me && !me.can_read_all_group_messages && rules.groups.length > 0) {
    const fix = "For more, make it an admin of the group, or turn off /setprivacy with @BotFather and add it again.";
    const needsAll = rules.groups.some(({ requireMention }) => !requireMention);
    add(needsAll ? "warn" : "ok", "In groups, Telegram may show the bot only commands and replies to it.", fix);
  }
  for (const [from, to] of await state.list<number>("moved:")) {
    if (rules.file?.groups.some(({ id }) => id === from))
      add("warn", `Group ${from} is now the supergroup ${to}, and keeps its rules.`, `Put the new id in ${file}.`);
    else if (rules.groups.some(({ id }) => id === String(to)))
      add("ok", `Group ${from} is now the supergroup ${to}, and keeps its thread and rules.`);
  }
  return findings;
}
