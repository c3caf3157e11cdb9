import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, globSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ImapFlow } from "imapflow";
import { poll } from "../poll.ts";
import { freePort } from "../postgres-server.ts";
import { scratchFolder } from "../scratch.ts";
import { actAs } from "../users.ts";

export const PASSWORD = "an app password";

/** A real Dovecot on loopback. Any name is a user there, with `PASSWORD`. */
export async function startDovecot() {
  const folder = scratchFolder();
  const { ids, own } = actAs("an ordinary user");
  const [user, group] = ["-un", "-gn"].map((flag) => execFileSync("id", [flag], { ...ids, encoding: "utf8" }).trim());
  const [port, conf] = [await freePort(), join(folder.path, "conf")];
  const settings = {
    ...{ protocols: "imap", listen: "127.0.0.1", ssl: "no", auth_failure_delay: 0, first_valid_uid: 1 },
    ...{ base_dir: `${folder.path}/run`, state_dir: `${folder.path}/state`, log_path: `${folder.path}/log` },
    ...{ default_login_user: user, default_internal_user: user, default_internal_group: group },
    ...{ mail_location: `maildir:${folder.path}/mail/%u`, mail_max_userip_connections: 0, mail_fsync: "never" },
  };
  writeFileSync(
    conf,
    `${Object.entries(settings)
      .map((pair) => pair.join(" = "))
      .join("\n")}
passdb {\n driver = passwd-file\n args = username_format=all ${folder.path}/passwords\n}
userdb {\n driver = static\n args = uid=${user} gid=${group} home=${folder.path}\n}
service anvil {\n chroot =\n unix_listener anvil-auth-penalty {\n mode = 0\n }\n}
service imap-login {\n chroot =\n inet_listener imap {\n port = ${port}\n }\n}\n`,
  );
  writeFileSync(join(folder.path, "passwords"), `all:{PLAIN}${PASSWORD}\n`);
  chmodSync(folder.path, 0o755);
  own(folder.path);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const server = spawn("dovecot", ["-F", "-c", conf], { ...ids, env, stdio: "ignore", detached: true });
  const ended = once(server, "exit");

  /** Does something as another mail program would. */
  async function asClient(address, act) {
    const client = new ImapFlow({
      host: "127.0.0.1",
      port,
      secure: false,
      auth: { user: address, pass: PASSWORD },
      logger: false,
    });
    await client.on("error", () => {}).connect();
    return Promise.try(act, client).finally(() => client.logout());
  }
  await poll(() => asClient("first@example.test", () => true)).toBe(true);

  return {
    url: `imap://127.0.0.1:${port}`,
    asClient,
    /** Has the server number a mailbox anew, as it does when it has lost its index. Nobody may have it open. */
    renumber(address) {
      for (const file of globSync(`${folder.path}/mail/${address}/dovecot{-uidlist,.index*,.list.index*}`))
        rmSync(file);
    },
    async [Symbol.asyncDispose]() {
      process.kill(-server.pid, "SIGKILL");
      await ended;
      folder[Symbol.dispose]();
    },
  };
}
