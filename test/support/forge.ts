import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect } from "vitest";
import { ensureForgePrograms } from "../../scripts/setup/forge.js";
import { createAuthority } from "../../src/gateway/secrets/certificates.ts";
import { listen } from "./gateway-rig.ts";
import { poll } from "./poll.ts";
import { freePort } from "./postgres-server.ts";
import { scratchFolder, writeFiles } from "./scratch.ts";
import { SOAK } from "./soak.ts";
import { isRoot } from "./users.ts";

/** Has every repository, so the path of `site` is `acme/site`. */
const OWNER = "acme";

/** Prints all that a process inside can read of the other processes, and of the folders that it is given. */
export const EVERYTHING = `cat /proc/[0-9]*/{environ,cmdline} 2>/dev/null | tr '\\0' '\\n' | sort -u;
  grep --exclude-dir=node_modules -rahE '[0-9a-f]{40}|PRIVATE KEY|Basic ' ~ . /tmp "$(dirname "$SSL_CERT_FILE")/.." 2>/dev/null`.replace(
  "\n",
  "",
);

const run = async (program, args, env) => (await promisify(execFile)(program, args, { env })).stdout.trim();

/**
 * A forge on loopback, behind HTTPS, whose repositories all need its token: git's own `http-backend`, and in the soak
 * a real Gitea. An agent reaches it with `egress: [forge.host]`.
 */
export async function startForge() {
  await using owned = new AsyncDisposableStack();
  const { path: folder } = owned.use(scratchFolder());
  const authority = await createAuthority("A test's forge");
  const keys = await authority.issue(["127.0.0.1", "localhost", "forge.test"]);
  writeFiles(folder, { "authority.pem": authority.certificate, "key.pem": keys.key, "cert.pem": keys.cert });
  const trusted = join(folder, "authority.pem");
  const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1", GIT_SSL_CAINFO: trusted };
  const start = SOAK ? startGitea : startHttpBackend;
  const { port, token, create, openPullRequest, post } = await start({ folder, keys, env, owned });
  const host = `127.0.0.1:${port}`;
  const urlOf = (name) => `https://${host}/${OWNER}/${name}.git`;
  const withToken = (url) => url.replace("//", `//${OWNER}:${token}@`);

  /** Each of a repository's refs, with its commit. */
  async function refsOf(name) {
    const lines = (await run("git", ["ls-remote", "--refs", withToken(urlOf(name))], env)).split("\n").filter(Boolean);
    return Object.fromEntries(lines.map((line) => line.split("\t").reverse()));
  }

  const resources = owned.move();
  return {
    ...{ host, token, owner: OWNER, refsOf },
    /** Its key and certificate, for another server that the same daemon is to trust. */
    keys,
    /** With these a daemon trusts the forge's certificate, and so does git on the host. */
    env: { NODE_EXTRA_CA_CERTS: trusted, GIT_SSL_CAINFO: trusted },
    /** A clone URL with the token in it, for the test's own git. */
    withToken,
    /** Makes an empty repository, and gives its clone URL. */
    createRepository: (name) => create(name).then(() => urlOf(name)),
    /** Undefined if there is no such branch. */
    commitOf: async (name, branch) => (await refsOf(name))[`refs/heads/${branch}`],
    /** Only Gitea has it. Opens a pull request for a branch, whose `link` must be a page, and gives its diff. */
    openPullRequest,
    /** Only Gitea has it. Calls its API at a path below the owner's repositories. */
    post: (path, body) => post(`/api/v1/repos/${OWNER}/${path}`, body),
    expectNoToken(text) {
      for (const form of [token, btoa(`x-access-token:${token}`), "PRIVATE KEY--"]) expect(text).not.toContain(form);
    },
    [Symbol.asyncDispose]: () => resources.disposeAsync(),
  };
}

async function startHttpBackend({ folder, keys, env, owned }) {
  const token = randomBytes(20).toString("hex");
  const root = join(folder, "repositories");
  const server = createServer(keys, async (request, response) => {
    const [scheme, given = ""] = request.headers.authorization?.split(" ") ?? [];
    if ((scheme === "Basic" ? atob(given).split(":")[1] : given) !== token) {
      return response.writeHead(401, { "www-authenticate": 'Basic realm="forge"' }).end("Unauthorized\n");
    }
    const { pathname, search } = new URL(request.url, "https://forge");
    if (pathname === "/api/v1/user") return response.end(JSON.stringify({ login: OWNER }));
    const backend = spawn("git", ["http-backend"], {
      stdio: ["pipe", "pipe", "ignore"],
      env: {
        ...env,
        ...{ GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: OWNER },
        ...{ REQUEST_METHOD: request.method, PATH_INFO: pathname, QUERY_STRING: search.slice(1) },
        CONTENT_TYPE: request.headers["content-type"],
        HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
        GIT_PROTOCOL: request.headers["git-protocol"],
      },
    });
    request.once("close", () => backend.stdin.end()).pipe(backend.stdin.on("error", () => {}));
    const output = await buffer(backend.stdout);
    const bodyAt = output.indexOf("\r\n\r\n") + 4;
    const lines = output.toString("latin1", 0, bodyAt).matchAll(/^(.+?): (.*)$/gm);
    const { Status = "200", ...headers } = Object.fromEntries(lines.map(([, name, value]) => [name, value]));
    response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(bodyAt));
  });
  owned.defer(() => server.close().closeAllConnections());

  async function create(name) {
    const path = join(root, OWNER, `${name}.git`);
    await run("git", ["init", "--bare", "--initial-branch=main", path], env);
    await run("git", ["-C", path, "config", "receive.advertisePushOptions", "true"], env);
  }
  return { port: await listen(server), token, create };
}

async function startGitea({ folder, env, owned }) {
  const { gitea } = await ensureForgePrograms();
  const port = await freePort();
  const url = `https://127.0.0.1:${port}`;
  const settings = {
    server: {
      ...{ PROTOCOL: "https", CERT_FILE: join(folder, "cert.pem"), KEY_FILE: join(folder, "key.pem") },
      ...{ HTTP_ADDR: "127.0.0.1", HTTP_PORT: port, ROOT_URL: url, DISABLE_SSH: true, OFFLINE_MODE: true },
    },
    database: { DB_TYPE: "sqlite3" },
    security: { INSTALL_LOCK: true },
    webhook: { ALLOWED_HOST_LIST: "loopback" },
    "cron.update_checker": { ENABLED: false },
  };
  const lines = Object.entries(settings).flatMap(([section, values]) => [
    `[${section}]`,
    ...Object.entries(values).map((pair) => pair.join("=")),
  ]);
  writeFileSync(join(folder, "app.ini"), lines.join("\n"));

  // Gitea refuses to run as root. Under another id in a namespace, it can still read root's cache, where it lies.
  const asUser = isRoot ? ["unshare", "--map-user=65534", "--map-group=65534"] : [];
  const tied = process.platform === "linux" ? ["setpriv", "--pdeathsig=KILL"] : [];
  const [program, ...leading] = [...asUser, ...tied, gitea, "-c", join(folder, "app.ini")];
  const its = { ...env, GITEA_WORK_DIR: folder, USER: "git" };
  const command = (words) => run(program, [...leading, ...words.split(" ")], its);
  await command("migrate");
  const password = `--password ${randomBytes(12).toString("hex")} --must-change-password=false`;
  await command(`admin user create --admin --username ${OWNER} --email ${OWNER}@example.test ${password}`);
  const token = await command(`admin user generate-access-token --username ${OWNER} --scopes all --raw`);

  const server = spawn(program, [...leading, "web"], { env: its, stdio: "ignore" });
  const ended = once(server, "close");
  owned.defer(async () => {
    server.kill("SIGKILL");
    await ended;
  });
  const curl = (path, ...options) =>
    run(
      "curl",
      ["-fsS", "--cacert", env.GIT_SSL_CAINFO, "-H", `Authorization: token ${token}`, ...options, url + path],
      env,
    );
  await poll(() => curl("/api/healthz")).toContain("pass");
  const post = (path, body, ...options) =>
    curl(path, ...options, "-H", "Content-Type: application/json", "-d", JSON.stringify(body));
  const create = (name) => post("/api/v1/user/repos", { name, private: true });

  async function openPullRequest(name, head, link) {
    const repository = `/api/v1/repos/${OWNER}/${name}`;
    // Gitea's pages take no token, so this one has to be public.
    await post(repository, { private: false }, "-X", "PATCH");
    expect(await curl(link.slice(url.length), "-L")).toContain(head);
    const { number } = JSON.parse(await post(`${repository}/pulls`, { head, base: "main", title: head }));
    return curl(`${repository}/pulls/${number}.diff`);
  }
  return { port, token, create, openPullRequest, post };
}
