import { listAgents } from "../agents/roster.ts";
import { claudeVersion } from "../claude/program.ts";
import { ignoring, messageOf } from "../core/errors.ts";
import type { Finding } from "../core/finding.ts";
import type { Hub } from "../core/ports/hub.ts";
import { OPERATOR } from "../core/secret.ts";
import { checkCredential } from "../credentials/check.ts";
import type { Credentials } from "../credentials/credentials.ts";
import type { Db } from "../db/database.ts";
import { examineNetwork } from "../network/network.ts";
import { examineHub } from "../parachute/minter.ts";
import type { Sandboxing } from "./sandboxing.ts";

const NOT_TRIED = {
  status: "warn",
  detail: "Claude Code was not tried: it runs only in a sandbox.",
  fix: "Mend the sandbox first.",
} as const;

interface Examined {
  db: Db;
  credentials: Credentials;
  sandboxing: Sandboxing;
  hub?: Hub;
  /** What is known of the database and its backups. */
  storage: Finding[];
}

/** Checks all that a turn needs, by using it. */
export async function examine({ db, credentials, sandboxing, hub, storage }: Examined) {
  return [
    ...(await examineSandbox(sandboxing)),
    ...examineNetwork(),
    ...(await examineCredentials(db, credentials)),
    ...storage,
    ...examineStateFolder(sandboxing),
    ...(hub ? [await examineHub(hub)] : []),
  ];
}

function examineStateFolder({ folders }: Sandboxing): Finding[] {
  try {
    folders.requireWritable();
    return [];
  } catch (error) {
    return [{ check: "state", status: "fail", detail: folders.whyReadOnly(error) ?? messageOf(error) }];
  }
}

export async function examineSandbox(sandboxing: Sandboxing): Promise<Finding[]> {
  const findings = await sandboxing.sandbox.inspect();
  const claude = findings[0]?.status === "fail" ? NOT_TRIED : await examineClaude(sandboxing);
  return [...findings, { check: "claude", ...claude }];
}

/** The pinned CLI has passed Tandem's tests. Any other has to show that it speaks the same protocol. */
async function examineClaude(sandboxing: Sandboxing): Promise<Omit<Finding, "check">> {
  try {
    const version = await claudeVersion(sandboxing);
    if (sandboxing.isPinned) return { status: "ok", detail: `${version} runs in the sandbox.` };
    await (await import("./claude-trial.ts")).tryClaude(sandboxing);
    return { status: "ok", detail: `${version}, from TANDEM_CLAUDE_PATH, held a trial conversation in the sandbox.` };
  } catch (error) {
    const fix = sandboxing.isPinned ? "Install Tandem again." : "Unset TANDEM_CLAUDE_PATH, or name another version.";
    return { status: "fail", detail: `Claude Code does not run: ${messageOf(error)}`, fix };
  }
}

async function examineCredentials(db: Db, credentials: Credentials): Promise<Finding[]> {
  const unreadable = (await credentials.unreadable()).map(
    ({ listed: { problem, fix } }): Finding => ({ check: "secret", status: "fail", detail: problem, fix }),
  );
  const agents = await listAgents(db);
  const asked =
    agents.length > 0
      ? agents.map((agent) => credentials.of(db, agent))
      : [credentials.named(OPERATOR).then((credential) => ({ name: OPERATOR, credential }))];
  // A credential that cannot be read is among the above.
  const inUse = await Promise.all(asked.map((one) => one.catch(ignoring("secret_unreadable"))));
  const byName = new Map(inUse.flatMap((one) => (one ? [[one.name, one.credential]] : [])));
  const checked = await Promise.all([...byName].map(([name, credential]) => checkCredential(credential, name)));
  // A new key for the default server must go on following TANDEM_MODEL_URL.
  const { url: usual } = credentials.complete({ token: "" });
  for (const { remedy } of checked) if (remedy?.kind === "login" && remedy.url === usual) remedy.url = undefined;
  return [...unreadable, ...checked];
}
