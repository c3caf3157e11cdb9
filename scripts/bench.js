import { join } from "node:path";
import { handOver } from "../bin/launcher/hand-over.js";
import { fail } from "../bin/launcher/report.js";
import { dieWithNpm, ROOT } from "./npm-script.js";
import { setUpCheckout } from "./setup/checkout.js";
import { ensurePrograms } from "./setup/programs.js";

dieWithNpm();
try {
  if (!(await ensurePrograms("test"))) fail("The benchmark cannot run without these programs.");
  await handOver(await setUpCheckout(ROOT), [join(ROOT, "test/bench/main.ts"), ...process.argv.slice(2)], ROOT);
} catch (error) {
  fail(error);
}
