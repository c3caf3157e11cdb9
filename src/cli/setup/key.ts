import type { Finding } from "../../core/finding.ts";
import { parse } from "../../core/parse.ts";
import { path } from "../client.ts";
import { remark } from "../console.ts";
import type { Context } from "../context.ts";

export const KEY_QUESTION = "Paste an API key, or a token from `claude setup-token`";

/** Stores a model credential, also while the daemon is stopped. */
export async function storeKey(context: Context, name: string, input: object): Promise<void> {
  if (context.hasToken || context.client.url())
    return void (await context.client.call("POST", path`/api/credentials/claude/${name}`, input));
  const [{ CredentialInput }, { slug }, { openCredentials }] = await Promise.all([
    import("../../credentials/credentials.ts"),
    import("../../agents/fields.ts"),
    import("../../daemon/state.ts"),
  ]);
  const checked = [parse(slug, name, "--name"), parse(CredentialInput, input, "The credential")] as const;
  await context.withDatabase(async (db) => {
    const { credentials } = await openCredentials(context.config, db);
    await credentials.refuseFormerName("credential", checked[0]);
    await credentials.save(...checked);
  });
}

/** Has the running daemon try a key, which costs nothing. Says whether to keep it. */
export async function isKeyGood({ client }: Context, input: object): Promise<boolean> {
  const { finding } = await client.call<{ finding: Finding }>("POST", "/api/credentials/check", input);
  if (finding.status === "fail") remark(`${finding.detail} ${finding.fix}`);
  return finding.status !== "fail";
}
