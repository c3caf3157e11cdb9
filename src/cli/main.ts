import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { copyProgram } from "../daemon/program-copy.ts";
import { foldersIn } from "../daemon/state-folders.ts";

// A daemon runs for months and loads much of itself late, so it runs from a copy that no upgrade touches.
// Whatever is imported here would be loaded a second time from that copy, so it is kept to Node's own modules.

const valued = { type: "string" } as const;
const { values, positionals } = parseArgs({
  strict: false,
  options: { host: valued, "public-url": valued, "preview-url": valued },
});
const isQuestion = ["help", "h", "version", "V"].some((flag) => flag in values);
const isDaemon =
  !isQuestion && !process.env.TANDEM_URL?.trim() && ["serve", "worker"].includes(positionals[0] ?? "serve");

const copy =
  isDaemon && process.env.TANDEM_RUN_IN_PLACE?.trim() !== "1"
    ? copyProgram(foldersIn(process.env, "demo" in values).dataDir)
    : undefined;

await (copy ? import(pathToFileURL(join(copy, "dist/cli/program.js")).href) : import("./program.ts"));
