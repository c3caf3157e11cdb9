import type { Belongings } from "../../core/belongings.ts";
import type { JobSpec } from "../../core/job.ts";
import { OPEN_STATES } from "../../core/message.ts";
import type { Db } from "../../db/database.ts";
import { readSettings } from "../../db/settings.ts";
import { listAgents } from "../roster.ts";
import { channelsOf, oauthRecordsOf, secretsOf, tokensOf } from "./grants.ts";
import { messagesOf } from "./history.ts";
import type { Holder } from "./holders.ts";

/** The jobs in the agent's own channel, and those that it made in any. */
export async function jobsOf(db: Db, { name, definition_id }: Holder) {
  return (await allJobs(db)).filter(({ channel, madeBy }) => channel === name || madeBy === definition_id);
}

async function allJobs(db: Db): Promise<(JobSpec & { noteId: string })[]> {
  const rows = await db.selectFrom("jobs").selectAll().orderBy("job_id").execute();
  return rows.map(({ note_id, spec_json }) => ({ ...JSON.parse(spec_json), noteId: note_id }));
}

/** The other agents that run on the credential which has this agent's name. */
export async function borrowersOf(db: Db, { name, definition_id }: Holder): Promise<string[]> {
  const others = (await listAgents(db)).filter(({ definitionId }) => definitionId !== definition_id);
  return others.filter(({ credentialRef }) => credentialRef === name).map((agent) => agent.name);
}

export const NOTHING: Belongings = {
  variables: [],
  mcpTokens: [],
  credential: false,
  credentialUsers: [],
  jobs: [],
  tokens: 0,
  clients: 0,
  allowedTools: [],
  channels: [],
  listedBy: [],
  deliveringJobs: [],
  getsNotices: false,
  openMessages: 0,
  messages: 0,
};

/** All that is filed under an agent's name. */
export async function belongingsOf(db: Db, holder: Holder): Promise<Belongings> {
  const { name, definition_id } = holder;
  const count = async (rows: ReturnType<typeof messagesOf>) =>
    Number((await rows.select(({ fn }) => fn.countAll().as("count")).executeTakeFirstOrThrow()).count);
  const messages = await count(messagesOf(db, name));
  // Whatever has been stored under a deleted agent's name since is meant for the next.
  if (holder.state === "deleted") return { ...NOTHING, messages };

  const now = new Date().toISOString();
  const secrets = await secretsOf(db, name);
  const named = (kind: string) => secrets.filter((key) => key.kind === kind).map((key) => key.name);
  const credential = named("credential").length > 0;
  const jobs = (await jobsOf(db, holder)).map(({ id }) => id);
  const tools = db
    .selectFrom("allowed_tools")
    .select("tool")
    .where("definition_id", "=", definition_id)
    .orderBy("tool");
  return {
    variables: named("env"),
    mcpTokens: [...new Set([...named("mcp"), ...named("mcp-sign-in")])],
    credential,
    credentialUsers: credential ? await borrowersOf(db, holder) : [],
    jobs,
    tokens: (await tokensOf(db, name)).filter(({ kind, expires_at }) => kind === "bearer" && expires_at > now).length,
    clients: (await oauthRecordsOf(db, name)).filter(({ kind }) => kind === "Grant").length,
    allowedTools: (await tools.execute()).map(({ tool }) => tool),
    channels: (await channelsOf(db, name)).map((channel) => channel.name),
    listedBy: (await listAgents(db))
      .filter((agent) => agent.name !== name)
      .filter(({ delegates, channels }) => delegates.includes(name) || channels.some((one) => one.name === name))
      .map((agent) => agent.name),
    deliveringJobs: (await allJobs(db))
      .filter((job) => job.deliverTo === name && !jobs.includes(job.id))
      .map(({ id }) => id),
    getsNotices: (await readSettings(db)).noticeChannel === name,
    openMessages: await count(messagesOf(db, name).where("state", "in", OPEN_STATES)),
    messages,
  };
}
