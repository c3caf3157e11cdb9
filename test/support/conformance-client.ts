// The client that the conformance suite runs for each scenario. It has the daemon at TANDEM_URL do what an owner would:
// add the server, sign in whenever that is asked for, and call the tools.

const { TANDEM_URL, TANDEM_TOKEN, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const { client_id, client_secret } = JSON.parse(MCP_CONFORMANCE_CONTEXT);
const agent = scenario.replace(/\W/g, "-");
const route = `/api/agents/${agent}/mcp-servers/suite`;

async function api(method, path, body) {
  const headers = { authorization: `Bearer ${TANDEM_TOKEN}` };
  return (await fetch(TANDEM_URL + path, { method, headers, body: JSON.stringify(body) })).json();
}

async function signIn() {
  const clientId = scenario === "auth/basic-cimd" ? "https://conformance-test.local/client-metadata.json" : client_id;
  const { url, error } = await api("POST", `${route}/sign-in`, { clientId, clientSecret: client_secret });
  if (error) throw new Error(error);
  const page = await fetch(url);
  if (!page.ok) throw new Error(await page.text());
}

/** Gives the cause, if the server's tools cannot be used. */
async function useTools() {
  const { tools, error } = await api("POST", `${route}/test`);
  // These two scenarios refuse only a call, which takes a turn.
  if (error || !/step-up|migration/.test(scenario)) return error;
  const { id } = await api("POST", `/api/channels/${agent}/send`, { text: `TOOL mcp__suite__${tools[0].name} {}` });
  for (;;) {
    const [reply] = (await api("GET", `/api/messages/${id}`)).replies;
    if (reply) return reply.text.startsWith("result:") ? undefined : reply.text;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

await api("POST", "/api/agents", { name: agent, otherMcps: [{ name: "suite", url: process.argv.at(-1) }] });
let cause = await useTools();
for (let tries = 0; cause && tries < 2; tries++) {
  await signIn();
  cause = await useTools();
}
if (cause) throw new Error(cause);
