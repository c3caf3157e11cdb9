import { Command } from "commander";
import { diskFull, hasCode, isDiskFull, TandemError } from "../core/errors.ts";
import { VERSION } from "../daemon/config.ts";
import { addAgentCommands } from "./commands/agent.ts";
import { addApprovalCommands } from "./commands/approval.ts";
import { addAskCommand } from "./commands/ask.ts";
import { addBackupCommands } from "./commands/backup.ts";
import { addChangeCommands } from "./commands/changes.ts";
import { addChannelCommands } from "./commands/channel.ts";
import { addClusterCommands } from "./commands/cluster.ts";
import { addDoctorCommand } from "./commands/doctor.ts";
import { addJobCommands } from "./commands/job.ts";
import { addMemoryCommands } from "./commands/memory.ts";
import { addMessageCommands, addThreadCommands } from "./commands/message.ts";
import { addNoteCommands } from "./commands/note.ts";
import { addOpenCommands } from "./commands/open.ts";
import { addPersonCommands } from "./commands/person.ts";
import { addSecretCommands } from "./commands/secret.ts";
import { addServeCommand } from "./commands/serve.ts";
import { addServiceCommands } from "./commands/service.ts";
import { addSessionCommands } from "./commands/session.ts";
import { addSettingsCommands } from "./commands/settings.ts";
import { addSpeechCommands } from "./commands/speech.ts";
import { addClientCommands, addTokenCommands } from "./commands/token.ts";
import { addTransferCommands } from "./commands/transfer.ts";
import { addVaultCommands } from "./commands/vault.ts";
import { remark } from "./console.ts";
import { createContext } from "./context.ts";

const program = new Command("tandem")
  .description("Sandboxed Claude Code agents that never lose a message. Without a command, it serves.")
  .version(VERSION)
  .option("--demo", "use the demo: a scripted model, and data of its own")
  .option("--host <address>", "serve on this address too, such as a tailnet's")
  .option("--public-url <url>", "where a proxy or a tailnet serves the daemon")
  .option("--preview-url <url>", "a wildcard address for previews, such as https://*.example.net")
  .configureHelp({ showGlobalOptions: true })
  .hook("preAction", (_, command) => {
    if (program.opts().demo && !["tandem", "serve", "token"].includes(command.name()))
      remark("(demo: the model is scripted)");
  });

const context = createContext(program);
for (const add of [
  addServeCommand,
  addOpenCommands,
  addAskCommand,
  addAgentCommands,
  addPersonCommands,
  addSecretCommands,
  addTokenCommands,
  addClientCommands,
  addDoctorCommand,
  addMessageCommands,
  addThreadCommands,
  addChangeCommands,
  addMemoryCommands,
  addApprovalCommands,
  addJobCommands,
  addChannelCommands,
  addSpeechCommands,
  addVaultCommands,
  addNoteCommands,
  addSessionCommands,
  addSettingsCommands,
  addClusterCommands,
  addBackupCommands,
  addServiceCommands,
  addTransferCommands,
]) {
  add(program, context);
}
// So that `tandem` itself can name an unknown command. It comes last, or each command would inherit it and drop words.
program.allowExcessArguments();

// A reader that has had enough, as in `tandem messages scout | head`, is no error.
process.stdout.on("error", (error) => process.exit(hasCode(error, "EPIPE") ? 0 : 1));

try {
  await program.parseAsync();
} catch (caught) {
  // When clearing up after a fault fails too, the first one is the cause.
  let cause = caught;
  while (cause instanceof SuppressedError) cause = cause.suppressed;
  const error = isDiskFull(cause) ? diskFull() : cause;
  if (!(error instanceof TandemError)) throw error;
  remark(`tandem: ${error.message}`);
  process.exitCode = 1;
}
