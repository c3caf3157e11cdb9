import { fail } from "../bin/launcher/report.js";
import { dieWithNpm, ROOT } from "./npm-script.js";
import { writeApiTypes } from "./setup/build.js";
import { setUpCheckout } from "./setup/checkout.js";

dieWithNpm();
try {
  await writeApiTypes(ROOT, await setUpCheckout(ROOT));
} catch (error) {
  fail(error);
}
