import { once } from "node:events";
import { createServer } from "node:http";
import { ensureBuild } from "../../scripts/setup/build.js";
import { REPO } from "./checkout.ts";
import { startPostgres } from "./postgres-server.ts";
import { makeSnapshot } from "./quick-node.ts";
import { scratchFolder } from "./scratch.ts";

/** The tests run the build. One PostgreSQL serves the whole run. It starts when the first test asks this server for its URL. */
export default async function setUp() {
  await ensureBuild(REPO, process.execPath, ["cli"]);
  const folder = scratchFolder();
  makeSnapshot(folder.path);
  let started: ReturnType<typeof startPostgres> | undefined;
  const starter = createServer((_, response) => {
    started ??= startPostgres();
    started.then(
      ({ url }) => response.end(url),
      (error) => response.writeHead(500).end(error.message),
    );
  });
  await once(starter.listen(0, "127.0.0.1"), "listening");
  process.env.TEST_POSTGRES_STARTER = `http://127.0.0.1:${starter.address().port}`;
  return async () => {
    folder[Symbol.dispose]();
    starter.close().closeAllConnections();
    await (await started?.catch(() => undefined))?.[Symbol.asyncDispose]();
  };
}
