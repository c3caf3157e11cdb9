import type { Command } from "commander";
import type { Clients } from "../../auth/oauth/clients.ts";
import { print, printList } from "../console.ts";
import type { Context } from "../context.ts";

/** These go straight to the database, so they work whether or not the daemon runs. */
export function addClientCommands(program: Command, context: Context): void {
  async function withClients<Result>(use: (clients: Clients) => Promise<Result>): Promise<Result> {
    const { createClients } = await import("../../auth/oauth/clients.ts");
    return context.withDatabase((db) => use(createClients({ db })));
  }

  const client = program.command("client").description("the programs that you let in through OAuth");

  client
    .command("list", { isDefault: true })
    .description("list them")
    .option("--json")
    .action(async (options: { json?: boolean }) => {
      printList(await withClients((clients) => clients.list()), options, {
        ID: (listed) => listed.id,
        NAME: (listed) => listed.name,
        CHANNEL: (listed) => listed.channel ?? "(the vault)",
        SCOPES: (listed) => listed.scopes.join(" "),
        "LET IN": (listed) => listed.created_at,
        RENEWED: (listed) => listed.renewed_at,
      });
    });

  client
    .command("revoke")
    .description("lock one out at once")
    .argument("<id>")
    .action(async (id: string) => {
      await withClients((clients) => clients.revoke(id));
      print("Revoked.");
    });
}
