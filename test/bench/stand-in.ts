import { registerHooks } from "node:module";

// Loaded into a daemon with --import. It runs the source in place of the build, with `stand-in-runner.ts` for Claude.

const STAND_IN = import.meta.resolve("./stand-in-runner.ts");
const REPLACED = new Map([
  [import.meta.resolve("../../bin/tandem.js"), import.meta.resolve("../../src/cli/main.ts")],
  [import.meta.resolve("../../src/claude/runner.ts"), STAND_IN],
]);

registerHooks({
  resolve(specifier, context, next) {
    const found = next(specifier, context);
    const other = context.parentURL !== STAND_IN && REPLACED.get(found.url);
    return other ? next(other, context) : found;
  },
});
