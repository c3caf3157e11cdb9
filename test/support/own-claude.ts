import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { pinnedClaude } from "../../src/claude/program.ts";
import { onPty } from "../../src/sandbox/pty.ts";
import { API_KEY } from "./model.ts";

/** The real CLI as its owner runs it: outside any sandbox, with a home of its own, a made-up key and the scripted model. */
export function ownClaude(tandem) {
  const home = mkdtempSync(join(tandem.home, "own-claude-"));
  const env = {
    ...{ PATH: process.env.PATH, HOME: home, ANTHROPIC_API_KEY: API_KEY, ANTHROPIC_BASE_URL: tandem.model.url },
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  };

  /** With `onTerminal`, it runs on a pty, and closing its stdin hangs up. */
  function start(args, { onTerminal = false } = {}) {
    const plain = { program: pinnedClaude(), args, env, cwd: home };
    const launch = onTerminal ? onPty(plain, { cols: 1000, rows: 50 }, { perl: () => "perl" }) : plain;
    const child = spawn(launch.program, launch.args, launch);
    const running = {
      child,
      output: "",
      ended: once(child, "close").then(([code]) => ({ code, output: running.output })),
    };
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (chunk) => {
        running.output += chunk;
      });
    }
    return running;
  }

  return {
    ...{ home, env, start },

    /** Gives `{code, output}`. */
    run(args) {
      const { child, ended } = start(args);
      child.stdin.end();
      return ended;
    },
  };
}

/**
 * An `ownClaude` that has added the MCP endpoint at `path` as `name` and signed in, with consent given in Chromium.
 * `web` is from `startWeb`, `base` is a proxy's address, and `atConsent(page)` runs before Allow is pressed.
 */
export async function connectClaude(web, path, { name = "agent", base = web.tandem.url, atConsent } = {}) {
  const claude = ownClaude(web.tandem);
  expect(await claude.run(["mcp", "add", "--transport", "http", name, base + path])).toMatchObject({ code: 0 });
  // Under a proxy's prefix, the CLI finds the issuer only once it has been refused.
  if (base !== web.tandem.url) await claude.run(["mcp", "get", name]);
  const login = claude.start(["mcp", "login", name, "--no-browser"], { onTerminal: true });
  try {
    await expect.poll(() => login.output).toMatch(/\/oauth\/authorize\?\S+\s/);
    await using page = await web.open("/config", { base });
    await page.goto(/http[!-~]+\/oauth\/authorize\?[!-~]+/.exec(login.output)[0]);
    const allow = page.getByRole("button", { name: "Allow" });
    await allow.waitFor();
    await atConsent?.(page);
    await allow.click();
    expect(await login.ended).toMatchObject({ code: 0 });
  } finally {
    login.child.stdin.end();
  }
  return claude;
}
