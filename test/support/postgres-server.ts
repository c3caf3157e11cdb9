import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { findPostgres } from "../../scripts/setup/postgres.js";
import { scratchFolder } from "./scratch.ts";
import { actAs, DROP_ROOT, isRoot } from "./users.ts";

export const DATABASE_PASSWORD = "made-up-database-password";

const tied = process.platform === "linux" ? [...(isRoot ? DROP_ROOT : ["setpriv"]), "--pdeathsig=QUIT"] : ["env"];

/** A real PostgreSQL of its own, on loopback. It does not run as root, and on Linux it dies with this process. */
export async function startPostgres({ fsync = false } = {}) {
  await using owned = new AsyncDisposableStack();
  const { path: folder } = owned.use(scratchFolder());
  writeFileSync(join(folder, "password"), DATABASE_PASSWORD);
  actAs("an ordinary user").own(folder);
  const programs = findPostgres();
  if (!programs) throw new Error("PostgreSQL is not installed. `npm test` installs it, or says how to.");
  const command = (name, args) => [
    tied[0],
    [...tied.slice(1), join(programs, name), "-D", join(folder, "data"), ...args],
    { cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } },
  ];
  await promisify(execFile)(
    ...command("initdb", "-U tandem --pwfile=password --auth=password -E UTF8 --no-sync".split(" ")),
  );

  const port = await freePort();
  const settings = { port, fsync, listen_addresses: "127.0.0.1", unix_socket_directories: "", max_connections: 300 };
  const flags = Object.entries(settings).map(([name, value]) => `--${name}=${value}`);
  let server: ReturnType<typeof spawn> | undefined;
  let ended: Promise<unknown> | undefined;

  const postgres = {
    url: `postgres://tandem:${DATABASE_PASSWORD}@127.0.0.1:${port}/postgres`,

    async start() {
      server = spawn(...command("postgres", flags));
      ended = once(server, "close");
      await untilLogged(server, "ready to accept connections");
    },

    /** As in a crash: connections break, and the next start replays the log. */
    async stop() {
      server?.kill("SIGQUIT");
      await ended;
    },

    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
  owned.defer(postgres.stop);
  await postgres.start();
  const resources = owned.move();
  return postgres;
}

/** PgBouncer before `server`. It is told where to listen and whom to let in, and keeps its defaults but for `settings`. */
export async function startPgBouncer(server, settings = "") {
  await using owned = new AsyncDisposableStack();
  const { path: folder } = owned.use(scratchFolder());
  const url = Object.assign(new URL(server.url), { port: await freePort() });
  const ini = `[databases]\n* = host=127.0.0.1 port=${new URL(server.url).port}\n[pgbouncer]
listen_addr = 127.0.0.1\nlisten_port = ${url.port}\nunix_socket_dir =\nauth_file = users\n${settings}`;
  writeFileSync(join(folder, "pgbouncer.ini"), ini);
  writeFileSync(join(folder, "users"), `"tandem" "${DATABASE_PASSWORD}"\n`);
  actAs("an ordinary user").own(folder);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const pooler = spawn(tied[0], [...tied.slice(1), "pgbouncer", "pgbouncer.ini"], { cwd: folder, env });
  const ended = once(pooler, "close");
  owned.defer(async () => void (pooler.kill("SIGKILL") && (await ended)));
  await untilLogged(pooler, "process up");
  const resources = owned.move();
  return { url: url.href, [Symbol.asyncDispose]: () => resources.disposeAsync() };
}

function untilLogged(server, words) {
  const ready = Promise.withResolvers();
  let log = "";
  server.stderr.on("data", (chunk) => {
    log = log.slice(-2000) + chunk;
    if (log.includes(words)) ready.resolve();
  });
  server.on("close", () => ready.reject(new Error(`The server did not start: ${log}`)));
  return ready.promise;
}

export async function freePort() {
  await using probe = createServer();
  await once(probe.listen(0, "127.0.0.1"), "listening");
  return probe.address().port;
}
