import { spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TandemError } from "../../core/errors.ts";
import type { AccessRules } from "../../core/ports/access.ts";
import { OPERATOR } from "../../core/secret.ts";
import type { Config } from "../../daemon/config.ts";
import { OFFERED } from "../../operations/layout.ts";
import { path } from "../client.ts";
import { pair } from "../commands/channel-access.ts";
import { addChannel, FORMS } from "../commands/channel-add.ts";
import { canInstallService } from "../commands/service.ts";
import { print, promptChoice, promptFor, promptYesOrNo, remark } from "../console.ts";
import type { Context } from "../context.ts";
import { isKeyGood, KEY_QUESTION, storeKey } from "./key.ts";

/** A question has been cancelled. */
class SkipTheRest extends Error {}

/** Whether someone sits at this start, and has not been asked before. A service has no terminal. */
export function isAttendedFirstStart({ dataDir, demo, databaseUrl }: Config): boolean {
  const isOnTerminal = [process.stdin, process.stdout, process.stderr].every(({ isTTY }) => isTTY);
  const isOrdinary = !demo && !databaseUrl && process.env.npm_lifecycle_event !== "dev";
  return isOnTerminal && isOrdinary && !existsSync(join(dataDir, OFFERED)) && isInForeground();
}

/** A job in the background is suspended when it reads its terminal. Under the launcher, the terminal is the parent's. */
function isInForeground(): boolean {
  const states = [process.pid, process.ppid].map((pid) => {
    const { stdout } = spawnSync("ps", ["-o", "tty=", "-o", "stat=", "-p", String(pid)], { encoding: "utf8" });
    return stdout?.trim().split(/\s+/) ?? [];
  });
  const [, state = "+"] = states.find(([terminal]) => terminal && !terminal.startsWith("?")) ?? [];
  return state.includes("+");
}

/** Offers the key, a chat app and the service, once. Says whether the service is wanted, for which the daemon must stop. */
export async function offerSetup(context: Context, signal: AbortSignal): Promise<boolean> {
  writeFileSync(join(context.config.dataDir, OFFERED), "");
  const ask = createQuestions(signal);
  try {
    await offerKey(context, ask);
    await offerChatApp(context, ask);
    return canInstallService(context.config) && (await ask.confirm("Keep Tandem running as a service, from now on?"));
  } catch (error) {
    if (!(error instanceof SkipTheRest)) throw error;
    return false;
  }
}

type Questions = ReturnType<typeof createQuestions>;

function createQuestions(signal: AbortSignal) {
  const answered = async <Value>(asked: Promise<Value | undefined>) =>
    (await asked) ?? Promise.reject(new SkipTheRest());
  return {
    secret: (message: string) => answered(promptFor("password", message, signal)),
    text: (message: string) => answered(promptFor("text", message, signal)),
    confirm: (message: string) => answered(promptYesOrNo(message, signal)),
    choose: (message: string, labels: Record<string, string>) => answered(promptChoice(message, labels, signal)),
  };
}

/** Repeats a step until it is done or skipped. A refusal is shown, and must not end the daemon. */
async function untilDone(step: () => Promise<boolean>): Promise<void> {
  while (true) {
    try {
      if (await step()) return;
    } catch (error) {
      if (!(error instanceof TandemError) || error.code === "not_running") throw error;
      remark(error.message);
    }
  }
}

async function offerKey(context: Context, ask: Questions): Promise<void> {
  const { defaultSet } = await context.client.call<{ defaultSet: boolean }>("GET", "/api/credentials/claude");
  if (defaultSet) return;
  await untilDone(async () => {
    const token = (await ask.secret(`${KEY_QUESTION}. Enter alone skips this.`)).trim();
    if (!token) return true;
    if (!(await isKeyGood(context, { token }))) return false;
    await storeKey(context, OPERATOR, { token });
    print("The key is stored, encrypted.");
    return true;
  });
}

async function offerChatApp(context: Context, ask: Questions): Promise<void> {
  // Those with groups are the chat apps. They need nothing but their secrets.
  const apps = FORMS.filter(({ groupPrefix }) => groupPrefix).sort((one, other) => one.name.localeCompare(other.name));
  const labels = { "": "Not now", ...Object.fromEntries(apps.map(({ name, label }) => [name, label])) };
  let channel = "";
  async function askSecret(question: string): Promise<string> {
    const secret = await ask.secret(`${question} Enter alone goes back.`);
    if (!secret) throw new TandemError("invalid_request", "Nothing was added.");
    return secret;
  }
  await untilDone(async () => {
    channel = await ask.choose("Talk to it from a chat app too?", labels);
    if (channel) await addChannel(context, channel, { transport: channel }, askSecret);
    return true;
  });
  if (!channel) return;
  const { people, hasInvitations } = await context.client.call<AccessRules>(
    "GET",
    path`/api/channels/${channel}/access`,
  );
  if (people.length > 0 || hasInvitations) return;
  await untilDone(async () => {
    const code = (await ask.text("Or enter that code here. Enter alone skips this.")).trim();
    if (code) await pair(context, channel, code);
    return true;
  });
}
