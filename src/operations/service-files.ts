import { join } from "node:path";
import { TandemError } from "../core/errors.ts";

/** What a service manager is to run. */
export interface Service {
  name: string;
  command: string[];
  /** The managers set a PATH of their own, which a file of variables does not replace. */
  path: string;
  /** Where the output goes, if the manager keeps no log. */
  logFile: string;
}

export interface Manager {
  file: string;
  content: string;
  start: string[][];
  stop: string[][];
  status: string[];
  /** Succeeds if the manager is there and takes this user's services. */
  probe: string[];
  /** Whether `stop` returns before the service has gone. `status` then succeeds until it has, and `start` fails. */
  stopsLater?: boolean;
  /** How to read the log. */
  log: string;
  /** Keeps the service running while its user is logged out. */
  linger?: string[];
}

export function systemd({ name, command, path }: Service, configHome: string): Manager {
  const quoted = (word: string) => JSON.stringify(word).replaceAll("%", "%%");
  const systemctl = (...words: string[]) => ["systemctl", "--user", ...words];
  // Variables are expanded in the arguments, and not in the program's own path.
  const words = command.map((word, index) => quoted(index === 0 ? word : word.replaceAll("$", "$$$$")));
  return {
    file: join(configHome, "systemd/user", `${name}.service`),
    content: `[Unit]
Description=Tandem agents
StartLimitIntervalSec=0

[Service]
ExecStart=${words.join(" ")}
Environment=${quoted(`PATH=${path}`)}
UnsetEnvironment=TANDEM_URL TANDEM_TOKEN
Restart=always
RestartSec=5
# The daemon ends its own sandboxes, after it has stored what they were doing.
KillMode=mixed
# An agent that runs out of memory must not take the daemon with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`,
    start: [systemctl("daemon-reload"), systemctl("enable", name), systemctl("restart", name)],
    stop: [systemctl("disable", "--now", name)],
    status: systemctl("status", "--no-pager", name),
    probe: systemctl("show-environment"),
    log: `journalctl --user -u ${name}`,
    linger: ["loginctl", "--no-ask-password", "enable-linger"],
  };
}

export function launchd({ name, command, path, logFile }: Service, home: string, uid: number): Manager {
  const text = (value: string) => `<string>${value.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</string>`;
  const file = join(home, "Library/LaunchAgents", `${name}.plist`);
  return {
    file,
    content: `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key>${text(name)}
  <key>ProgramArguments</key><array>${command.map(text).join("")}</array>
  <key>EnvironmentVariables</key><dict><key>PATH</key>${text(path)}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><true/>
  <key>StandardOutPath</key>${text(logFile)}
  <key>StandardErrorPath</key>${text(logFile)}
</dict>
</plist>
`,
    start: [["launchctl", "bootstrap", `gui/${uid}`, file]],
    stop: [["launchctl", "bootout", `gui/${uid}/${name}`]],
    status: ["launchctl", "print", `gui/${uid}/${name}`],
    probe: ["launchctl", "print", `gui/${uid}`],
    stopsLater: true,
    log: `tail -f ${logFile}`,
  };
}

/** Variables as Node's `--env-file` reads them. It knows no escapes, so each value gets quotes that it does not hold. */
export function variablesFile(variables: Record<string, string>): string {
  const lines = Object.entries(variables).map(([name, value]) => {
    const quote = ["'", "`"].find((sign) => !value.includes(sign));
    if (!quote)
      throw new TandemError("invalid_config", `${name} holds both ' and \`, so a service cannot have it. Change it.`);
    return `${name}=${quote}${value}${quote}\n`;
  });
  return lines.join("");
}
