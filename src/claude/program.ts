import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { TandemError } from "../model/errors.ts";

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
