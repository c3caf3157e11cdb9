import { describe, expect, test } from "vitest";
import { FRONT, startCluster } from "./support/cluster.ts";
import { startServer } from "./support/gateway-rig.ts";
import { agreeAt, OWN_CLIENT, routeOf, signIn, startMcpServer } from "./support/mcp-server.ts";
import { addMember } from "./support/people.ts";
import { poll } from "./support/poll.ts";
import { onTerminal, withPrograms } from "./support/pty.ts";
import { shareTandem } from "./support/shared-tandem.ts";
import { slowTest } from "./support/slow-test.ts";
import { spawnTandem, startTandem } from "./support/tandem.ts";

const shared = shareTandem();

const WHOAMI = "TOOL mcp__tracker__whoami {}";
/** Names the sandbox, which a new process would not have. */
const WHICH_PROCESS = "RUN echo $CLAUDE_CONFIG_DIR; stat -c %w $CLAUDE_CONFIG_DIR/mcp.json";

const tracker = (url) => ({ otherMcps: [{ name: "tracker", url }] });
const warningsOf = ({ timeline }) => timeline.flatMap(({ kind, text }) => (kind === "warning" ? text : []));

/** The API of one agent's server `tracker`. */
function apiOf(name, tandem = shared.tandem) {
  const route = routeOf(name, "tracker");
  return {
    begin: (options = {}) => tandem.request("POST", `${route}/sign-in`, options),
    signIn: (options) => signIn(tandem, name, "tracker", options),
    signOut: () => tandem.api("DELETE", `${route}/sign-in`),
    /** The names of its tools, or else the cause. */
    async test() {
      const { body } = await tandem.request("POST", `${route}/test`);
      return body.tools?.map((tool) => tool.name).join() ?? body.error;
    },
    listed: async () => (await tandem.api("GET", "/api/mcp-servers")).servers.find(({ agent }) => agent === name),
  };
}
const WORKS = "whoami,list_issues";

async function addAgent(url) {
  const agent = await shared.addAgent(tracker(url));
  return Object.assign(agent, apiOf(agent.name));
}

describe("in a turn", () => {
  test("one process goes from no sign-in through a sign-in, a renewal and a lapse, and never sees a token", async () => {
    using server = await startMcpServer();
    const { tandem } = shared;
    const agent = await addAgent(`${server.origin}/moved`);
    const first = await agent.outcome(WHICH_PROCESS);
    expect(warningsOf(first)).toEqual([expect.stringMatching(/"tracker" needs a sign-in or a token \(401\)/)]);
    expect(JSON.stringify(agent.calls.at(-1).body)).toContain("needs a sign-in or a token");

    // The browser is on another machine, so its last address is pasted.
    const login = spawnTandem(tandem.env, ["mcp", "login", agent.name, "tracker"], { input: null });
    await poll(() => login.output.stdout).toContain("\n");
    const url = login.output.stdout.trim();
    login.child.stdin.write(`${url}\n${await agreeAt(url)}\n`);
    expect(await login.ended).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("which has 2 tools"),
      stderr: expect.stringContaining("not the address of the last page"),
    });
    expect(server.grants).toMatchObject([{ resource: `${server.origin}/`, scopes: ["read"] }]);

    const signedIn = await agent.outcome(WHOAMI);
    expect([signedIn.replies[0].text, warningsOf(signedIn)]).toEqual(["result: read with [redacted]", []]);
    server.expire();
    expect([await agent.ask(WHOAMI), server.refreshes]).toEqual(["result: read with [redacted]", 1]);

    server.revoke();
    expect(await agent.ask(WHOAMI)).toContain("needs a new sign-in");
    expect(await agent.listed()).toMatchObject({ problem: "The sign-in has lapsed." });
    await agent.signIn();
    expect(await agent.ask(WHOAMI)).toBe("result: read with [redacted]");
    expect(await agent.ask(WHICH_PROCESS)).toBe(first.replies[0].text);

    const inside = await agent.ask("RUN env; cat $CLAUDE_CONFIG_DIR/mcp.json");
    const stored = tandem.sql("select sealed from secrets").map(({ sealed }) => Buffer.from(sealed).toString("latin1"));
    const seen = JSON.stringify([inside, agent.calls, await agent.listed(), stored, tandem.output()]);
    expect(server.issued.filter((token) => seen.includes(token))).toEqual([]);
  });

  test("an SSE-only server works, masks a token that is newer than its stream, and is joined again", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(`${server.origin}/sse`);
    expect(await agent.test()).toContain("needs a sign-in");
    await agent.signIn();
    expect(await agent.test()).toBe(WORKS);
    expect(await agent.ask(WHOAMI)).toBe("result: read with [redacted]");
    server.expire();
    expect([await agent.ask(WHOAMI), server.refreshes]).toEqual(["result: read with [redacted]", 1]);
    await server.restart();
    expect(await agent.ask(WHOAMI)).toBe("result: read with [redacted]");
  });

  slowTest("a server that has forgotten its session is joined again", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(`${server.origin}/sessions`);
    await agent.signIn();
    expect([await agent.test(), await agent.ask(WHOAMI)]).toEqual([WORKS, "result: read with [redacted]"]);
    await server.restart();
    expect(await agent.ask(WHOAMI)).toBe("result: read with [redacted]");
  });

  test("each failure gives its cause, and the process stays", async () => {
    using wrong = await startServer((response, { url }) => response.writeHead(url === "/down" ? 503 : 404).end());
    const gone = await startServer(() => {});
    gone.stop();
    const agent = await shared.addAgent({
      otherMcps: [
        { name: "a", url: gone.url },
        { name: "b", url: wrong.url },
        { name: "c", url: `${wrong.url}/down` },
        { name: "d", command: "no-such-program" },
        { name: "e", command: "false" },
      ],
    });
    const causes = [/ECONNREFUSED/, /404. Check its address/, /own \(503\)/, /not in the sandbox/, /ended as soon/];
    const turns = [await agent.outcome(WHICH_PROCESS), await agent.outcome(WHICH_PROCESS)];
    for (const turn of turns) expect(warningsOf(turn).sort()).toEqual(causes.map((one) => expect.stringMatching(one)));
    expect(turns[1].replies[0].text).toBe(turns[0].replies[0].text);
  });

  slowTest("a server that hangs holds up one turn, and not the next", async () => {
    using server = await startServer(() => {});
    const agent = await addAgent(server.url);
    expect(warningsOf(await agent.outcome("one"))).toEqual([expect.stringContaining("does not answer")]);
    // The CLI tries again by itself, which holds up no turn. Once that try has begun, any further request is Tandem's doing.
    await poll(() => server.seen.filter(({ body }) => body.includes('"initialize"'))).toHaveLength(2);
    const tries = server.seen.length;
    expect(warningsOf(await agent.outcome("two"))).toEqual([expect.stringContaining("does not answer")]);
    expect(server.seen).toHaveLength(tries);
  });

  slowTest(
    "a member's turn uses the owner's sign-in, of which the owner is told, and only an owner manages it",
    async () => {
      using server = await startMcpServer();
      const agent = await addAgent(server.url);
      const ada = await addMember(shared.tandem, "Ada", { agents: [agent.name] });
      expect((await agent.begin()).body.sharedWith).toEqual(["Ada"]);
      const warningsFor = async (name) =>
        (await shared.tandem.api("POST", "/api/people", { name, agents: [agent.name] })).reach.warnings;
      expect(await warningsFor("Cy")).toEqual([]);
      await agent.signIn();
      expect(await warningsFor("Bo")).toEqual([expect.stringContaining("is signed in to tracker")]);
      expect(await ada.ask(agent.name, WHOAMI)).toBe("result: read with [redacted]");
      for (const [method, end] of [
        ["POST", "sign-in"],
        ["DELETE", "sign-in"],
        ["POST", "test"],
      ])
        expect((await ada.request(method, `${routeOf(agent.name, "tracker")}/${end}`)).status).toBe(403);
    },
  );
});

describe("tokens", () => {
  test("are renewed once for many calls, outlast a fault of the issuer, and follow a rename in mid-renewal", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    await agent.signIn();
    server.expire();
    expect(await Promise.all([1, 2, 3, 4].map(agent.test))).toEqual([WORKS, WORKS, WORKS, WORKS]);
    expect(server.refreshes).toBe(1);

    server.expire();
    for (const [status, error] of [
      [503, "database_down"],
      [429, "rate_limited"],
      [400, "temporarily_unavailable"],
    ]) {
      server.issuerFault = { status, error, error_description: `Could not look up ${server.issued.at(-1)}` };
      const cause = await agent.test();
      expect(cause).toContain("cannot be had just now");
      expect([cause.includes("refresh-"), (await agent.listed()).problem]).toEqual([false, undefined]);
    }

    server.issuerFault = undefined;
    server.onRefresh = () => agent.change({ name: "renamed" });
    expect(await agent.test()).toBe(WORKS);
    server.onRefresh = async () => {};
    server.expire();
    expect(await apiOf("renamed").test()).toBe(WORKS);

    await shared.tandem.api("DELETE", "/api/agents/renamed");
    expect(shared.tandem.sql("select name from secrets where kind like 'mcp%' and scope like 'renamed%'")).toEqual([]);
  });

  test("go to no other address, and a sign-out ends them at the issuer", async () => {
    using server = await startMcpServer();
    using other = await startServer((response) => response.writeHead(401).end());
    const agent = await addAgent(server.url);
    await agent.signIn();
    await agent.change(tracker(other.url));
    expect(await agent.test()).toContain("needs a sign-in");
    expect(other.seen.filter(({ headers }) => headers.authorization)).toEqual([]);
    expect(await agent.listed()).toMatchObject({ access: "none", problem: expect.stringContaining("address") });

    expect(await agent.signOut()).toEqual({ ok: true, removed: true, revoked: true });
    expect(server.grants).toMatchObject([{ isRevoked: true }]);
    expect(await agent.signOut()).toMatchObject({ removed: false });
  });

  test("are not brought back by a renewal that a sign-out overtakes", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    await agent.signIn();
    server.expire();
    server.onRefresh = agent.signOut;
    expect(await agent.test()).toContain("sign-in");
    expect(await agent.listed()).toMatchObject({ access: "none", hasSignIn: false });
  });

  test("that lack a scope show as a problem, and the next sign-in asks for it, unless the owner has chosen", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    await agent.signIn();
    server.requiredScopes = ["write"];
    expect(await agent.test()).toContain("more permissions");
    expect((await agent.listed()).problem).toContain("more permissions");
    await agent.signIn();
    expect([await agent.test(), server.grants.at(-1).scopes]).toEqual([WORKS, ["write", "read"]]);

    await agent.signIn({ scope: "read" });
    expect([await agent.test(), (await agent.listed()).problem]).toEqual([expect.stringContaining("more"), undefined]);
  });

  test("give way to a token that is stored later", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    await agent.signIn();
    await shared.tandem.api("POST", "/api/credentials/mcp", { channel: agent.name, name: "tracker", token: "wrong" });
    expect(await agent.test()).toContain("refused its stored token (401)");
    await agent.signIn();
    expect(await agent.test()).toBe(WORKS);
  });

  slowTest("are renewed once by two nodes, and a sign-in may end on another node than it began", async () => {
    using server = await startMcpServer();
    await using cluster = await startCluster({ one: FRONT, two: FRONT });
    await cluster.one.define({ name: "scout", ...tracker(server.url) });
    const [one, two] = [apiOf("scout", cluster.one), apiOf("scout", cluster.two)];
    await cluster.two.api("POST", "/api/mcp-sign-in", { address: await agreeAt((await one.begin()).body.url) });
    server.expire();
    const waiting = () => cluster.database.sql("select 1 from pg_locks where locktype = 'advisory' and not granted");
    server.onRefresh = () => poll(waiting).not.toEqual([]);
    expect([await Promise.all([one.test(), two.test()]), server.refreshes]).toEqual([[WORKS, WORKS], 1]);
  });

  slowTest("are renewed before they end, outlast a restart, and show as lapsed once their key is lost", async () => {
    using server = await startMcpServer();
    await using tandem = await startTandem({
      agents: [{ name: "scout", ...tracker(server.url) }],
      env: { TANDEM_SECRET_KEY: "11".repeat(32) },
      database: "sqlite",
    });
    const scout = apiOf("scout", tandem);
    server.lifetime = 1;
    await scout.signIn();
    server.lifetime = 3600;
    await tandem.restart();
    await poll(async () => [await scout.test(), server.refreshes]).toEqual([WORKS, 1]);

    tandem.env.TANDEM_SECRET_KEY = "22".repeat(32);
    await tandem.restart();
    await scout.begin();
    expect((await scout.listed()).problem).toContain("key");
    expect(await tandem.ask("scout", "hi")).toBe("echo: hi");
    await scout.signIn();
    expect([await scout.test(), (await scout.listed()).problem]).toEqual([WORKS, undefined]);
  });
});

describe("signing in", () => {
  test("takes a client ID where Tandem cannot register, and keeps it for the next time", async () => {
    const ownRedirect = `${shared.tandem.url}/mcp-sign-in`;
    using server = await startMcpServer({ ownRedirect });
    const agent = await addAgent(server.url);
    expect((await agent.begin()).body).toMatchObject({
      code: "mcp_client_needed",
      error: expect.stringContaining(ownRedirect),
    });
    await expect(agent.signIn({ clientId: OWN_CLIENT.client_id, clientSecret: "no" })).rejects.toThrow("Check both");
    await agent.signIn({ clientId: OWN_CLIENT.client_id, clientSecret: OWN_CLIENT.client_secret });
    server.revoke();
    expect(await agent.test()).toContain("lapsed");
    await agent.signIn();
    expect(await agent.test()).toBe(WORKS);
  });

  slowTest("on a terminal ends when the browser comes back, takes a long address, and stops at Ctrl-C", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    async function login(answer) {
      await using terminal = onTerminal(withPrograms(shared.tandem.env), `exec tandem mcp login ${agent.name} tracker`);
      await terminal.at("address here.");
      await answer(await agreeAt(/^http\S+/m.exec(terminal.text())[0]), terminal.type);
      return await terminal.exited;
    }
    expect(await login((back) => fetch(back))).toBe(0);
    expect(await login((back, type) => type(`${back.replace("?", `?pad=${"x".repeat(5000)}&`)}\r`))).toBe(0);
    expect(await login((back) => fetch(back.replace(/code=[^&]*/, "error=access_denied")))).toBe(1);
    expect(await login((_, type) => type("\x03"))).toBe(130);
    expect(server.grants).toHaveLength(2);
  });

  test("takes each answer once, from whoever has its state, and a refusal leaves the former sign-in", async () => {
    using server = await startMcpServer();
    const agent = await addAgent(server.url);
    const back = await agreeAt((await agent.begin()).body.url);
    const statusAt = async (url) => (await fetch(url)).status;
    expect(await statusAt(back.replace("state=", "state=x"))).toBe(400);
    expect(await statusAt(back.replace(/&state=.*/, ""))).toBe(400);
    expect((await Promise.all([statusAt(back), statusAt(back)])).sort()).toEqual([200, 400]);

    const refused = (await agreeAt((await agent.begin()).body.url)).replace(/code=[^&]*/, "error=<b>no</b>");
    expect(await (await fetch(refused)).text()).toContain("&lt;b&gt;no");
    expect(await agent.listed()).toMatchObject({ attempt: { error: expect.stringContaining("has failed") } });
    expect(await agent.test()).toBe(WORKS);
  });

  test.each([
    ["needs none", 200, () => undefined, "asks for none"],
    ["takes only a token", 401, () => undefined, "Store a token"],
    ["wants another's token", 401, () => ({ resource: "https://other.example/" }), "not its own address"],
    [
      "names an issuer that is a file",
      401,
      (url) => ({ resource: url, authorization_servers: ["file:///x"] }),
      "not valid OAuth",
    ],
    ["has a script for a page", 401, (url) => ({ resource: url }), /not https|not valid OAuth/, "javascript:alert(1)"],
  ])("to a server that %s is refused", async (_, status, resource, cause, authorization_endpoint) => {
    using server = await startServer((response, { url }) => {
      const issuer = authorization_endpoint && {
        ...{ issuer: server.url, authorization_endpoint, token_endpoint: `${server.url}/token` },
        response_types_supported: ["code"],
      };
      const found = url.includes("protected-resource") ? resource(server.url) : url.includes("-server") && issuer;
      response.writeHead(found ? 200 : url === "/" ? status : 404).end(found ? JSON.stringify(found) : "");
    });
    const agent = await addAgent(server.url);
    const { body } = await agent.begin(authorization_endpoint && { clientId: "x" });
    expect([body.error, (await agent.listed()).attempt]).toEqual([expect.stringMatching(cause), undefined]);
  });
});
