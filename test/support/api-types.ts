import { mkdirSync, writeFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { REPO } from "./checkout.ts";
import { startTandem } from "./tandem.ts";

// Writes the types of the web app's calls, from the openapi.json of a daemon that runs this checkout.

// openapi-typescript prints through the compiler's JavaScript API, which TypeScript 7 no longer has.
registerHooks({ resolve: (name, context, next) => next(name === "typescript" ? "typescript-5" : name, context) });
const { default: generate, astToString } = await import("openapi-typescript");

await using tandem = await startTandem();
// A field with a default may be left out of a request.
const types = await generate(await tandem.api("GET", "/openapi.json"), { defaultNonNullable: false });
mkdirSync(join(REPO, "dist/api"), { recursive: true });
writeFileSync(join(REPO, "dist/api/openapi.d.ts"), astToString(types));
