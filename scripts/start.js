import { handOver } from "../bin/launcher/hand-over.js";
import { ENTRY } from "../bin/launcher/launch.js";
import { fail } from "../bin/launcher/report.js";
import { dieWithNpm, ROOT } from "./npm-script.js";
import { setUpCheckout } from "./setup/checkout.js";
import { ensurePrograms } from "./setup/programs.js";

dieWithNpm();
try {
  // The daemon starts without them too: it holds messages and says why.
  await ensurePrograms("run");
  const node = await setUpCheckout(ROOT);
  // A child even when this Node would do, since npm repeats every Ctrl-C. File arguments are relative to INIT_CWD.
  await handOver(node, [ENTRY, ...process.argv.slice(2)], process.env.INIT_CWD);
} catch (error) {
  fail(error);
}
