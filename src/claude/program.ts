import { accessSync, constants, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { messageOf, TandemError } from "../core/errors.ts";

/** A CLI of the owner's choice. It is looked at for each start, so it can be mended while the daemon runs. */
export function chosenClaude(path: string): string {
  try {
    accessSync(path, constants.X_OK);
    if (statSync(path).isFile()) return path;
    throw new Error("it is a folder");
  } catch (error) {
    throw new TandemError(
      "sandbox_unavailable",
      `TANDEM_CLAUDE_PATH is ${path}, which cannot be run (${messageOf(error).split(",")[0]}). Name the \`claude\` binary, or unset it.`,
    );
  }
}

/** The pinned CLI. It comes straight from its platform package, so it is there even when install scripts are off. */
export function pinnedClaude(): string {
  const require = createRequire(import.meta.url);
  const platformPackage = `@anthropic-ai/claude-code-${process.platform}-${process.arch}`;
  for (const name of [platformPackage, `${platformPackage}-musl`]) {
    try {
      return join(dirname(require.resolve(`${name}/package.json`)), "claude");
    } catch {
      // npm installs only the one that suits this machine's C library.
    }
  }
  throw new TandemError(
    "sandbox_unavailable",
    `Claude Code (${platformPackage}) is not installed. Install Tandem again, without --omit=optional.`,
  );
}
