import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { multistream, pino } from "pino";
import type { Credential } from "../core/ports/gateway.ts";
import { MIGRATIONS } from "../db/migrate.ts";
import { createApp } from "../http/app.ts";
import { createTerminalUpgrade } from "../http/terminal-socket.ts";
import { examineNetwork } from "../network/network.ts";
import { createLogFile, createReadableLog } from "../operations/log-file.ts";
import { isPreviewHost } from "../preview/addresses.ts";
import type { Previews } from "../preview/previews.ts";
import type { Config } from "./config.ts";
import { writeDaemonFile, writeWorkerFile } from "./daemon-file.ts";
import { openDeployment } from "./deployment.ts";
import { releaseMemoryWhenIdle } from "./idle-memory.ts";
import { listen } from "./listen.ts";
import { removeOtherCopies } from "./program-copy.ts";
import { lockState, openDatabase } from "./state.ts";
import { describeProgram } from "./upgrade.ts";
import { wire } from "./wiring.ts";

export type Daemon = Awaited<ReturnType<typeof startDaemon>>;

/** Starts the daemon. Disposing of the result stops it, in the reverse order, and loses nothing. */
export async function startDaemon(config: Config) {
  await using running = new AsyncDisposableStack();
  running.use(lockState(config));
  // The port comes before any work, so that a start that is going to fail has changed nothing.
  const { server, url, takeNoMore } = running.use(await listen(config));
  const ready = Promise.withResolvers<{ app: ReturnType<typeof createApp>; previews: Previews }>();
  const isPreview = ({ headers }: IncomingMessage) => isPreviewHost(headers.host, config.previewUrl);
  const serveApp = getRequestListener(async (request) => (await ready.promise).app(request), {
    overrideGlobalObjects: false,
  });
  server.on("request", async (incoming, response) =>
    isPreview(incoming) ? (await ready.promise).previews.onRequest(incoming, response) : serveApp(incoming, response),
  );

  const { services, sandbox, deployment } = await startWorking(config, running, url);
  ready.resolve({ app: createApp(services), previews: services.previews });
  const upgradeTerminal = createTerminalUpgrade(services);
  server.on("upgrade", (incoming, socket: Socket, head) =>
    (isPreview(incoming) ? services.previews.onUpgrade : upgradeTerminal)(incoming, socket, head),
  );
  running.use(
    writeDaemonFile(config, { pid: process.pid, url, token: services.commandToken, schema: MIGRATIONS.length }),
  );
  running.defer(takeNoMore);
  await services.parachute.register(Number(new URL(url).port || 80));

  const owned = running.move();
  return { url, services, sandbox, deployment, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

/** Starts a node that only runs turns. It listens on no port. */
export async function startWorker(config: Config) {
  await using running = new AsyncDisposableStack();
  running.use(lockState(config));
  running.use(writeWorkerFile(config, { pid: process.pid, program: describeProgram(config.runsInPlace) }));
  const working = await startWorking({ ...config, role: "worker" }, running);
  const owned = running.move();
  return { ...working, [Symbol.asyncDispose]: () => owned.disposeAsync() };
}

async function startWorking(config: Config, running: AsyncDisposableStack, url?: string) {
  removeOtherCopies(config.dataDir);
  const log = openLog(config);
  for (const { status, detail, fix } of examineNetwork()) if (status === "fail") log.error(`${detail} ${fix}`);
  const db = running.use(await openDatabase(config, { isThorough: true }));
  const deployment = running.use(await openDeployment(config, db, log));
  const demoCredential = config.demo ? await startDemoModel(running) : undefined;
  const { services, sandbox, start, stop } = await wire(config, { db, log, deployment, url, demoCredential });
  running.defer(stop);
  await start();
  running.use(releaseMemoryWhenIdle(sandbox.isIdle));
  return { services, sandbox, deployment };
}

/** Logs to stderr at the level in TANDEM_LOG, and at every level to the file that `tandem logs` reads. */
function openLog({ dataDir, logLevel, demo }: Config) {
  const stream = process.stderr.isTTY ? createReadableLog(process.stderr) : process.stderr;
  const toStderr = logLevel === "silent" ? [] : [{ level: logLevel, stream }];
  const streams = multistream([{ level: "info", stream: createLogFile(dataDir) }, ...toStderr]);
  return pino({ base: demo ? { demo: true } : undefined }, streams);
}

export async function startDemoModel(running: AsyncDisposableStack): Promise<Credential> {
  const { startScriptedModel } = await import("../demo/scripted-model.ts");
  const { tour } = await import("../demo/tour.ts");
  const model = await startScriptedModel(({ body }) => tour(body));
  running.defer(model.close);
  return { kind: "api-key", secret: "demo-key-for-the-scripted-model", url: model.url };
}
