import { fail } from "../bin/launcher/report.js";
import { ROOT } from "./npm-script.js";
import { setUpCheckout } from "./setup/checkout.js";

// npm runs this before it packs, and so for an install from git, which has neither a build nor the tools to make one.
await setUpCheckout(ROOT).catch(fail);
