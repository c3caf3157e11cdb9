import { CommanderError } from "commander";
import { hasCode, TandemError } from "../core/errors.ts";
import { useNetworkSettings } from "../network/network.ts";
import { createProgram } from "./command-tree.ts";
import { remark } from "./console.ts";
import { EXIT, exitCodeOf } from "./exit-codes.ts";
import { causeOf } from "./failures.ts";

// A reader that has had enough, as in `tandem messages scout | head`, is no error.
process.stdout.on("error", (error) => process.exit(hasCode(error, "EPIPE") ? EXIT.ok : EXIT.failure));

try {
  await useNetworkSettings();
  await createProgram().parseAsync();
} catch (caught) {
  process.exitCode = report(caught);
}

/** Says what went wrong, and gives the exit code. */
function report(caught: unknown): number {
  // Commander has printed its own complaint, or the help.
  if (caught instanceof CommanderError) return caught.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const error = causeOf(caught);
  if (!(error instanceof TandemError)) throw error;
  remark(`tandem: ${error.message}`);
  return exitCodeOf(error);
}
