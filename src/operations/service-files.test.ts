import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { launchd, systemd, variablesFile } from "./service-files.ts";

const service = { name: "tandem", command: ["/my node", '/50% of $HOME/"a"&<b>'], path: "/bin", logFile: "/log" };

test("odd paths stay whole in a unit and in a property list", () => {
  expect(systemd(service, "/config").content).toContain('ExecStart="/my node" "/50%% of $$HOME/\\"a\\"&<b>"\n');
  expect(launchd(service, "/home", 501).content).toContain(
    '<array><string>/my node</string><string>/50% of $HOME/"a"&#38;&#60;b&#62;</string></array>',
  );
});

test("Node reads the variables back as they were", () => {
  const variables = { A: `it's "so" # not a comment`, B: "back\\nslash `tick`", C: "postgres://u:p%40$x@h/d?a=b" };
  expect(parseEnv(variablesFile(variables))).toEqual(variables);
});
