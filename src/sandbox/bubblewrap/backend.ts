import { readFile } from "node:fs/promises";
import type { Backend, BuildContext, Built } from "../backend.ts";
import { TMP_BYTES } from "../entry.ts";
import { baseEnvironment, gitConfigFor } from "../environment.ts";
import { realHost } from "../host.ts";
import { BEHIND_PROXY, type Linux, type MountTools } from "../linux/linux.ts";
import { SLIRP } from "../linux/network-plan.ts";
import { INSIDE, planMounts, type Step } from "./mount-plan.ts";

/** Under an id of 0, tar and others try to change owners and fail. On the host the id stays the daemon's. */
const STAND_IN_FOR_ROOT = 1000;

export function createBubblewrap(linux: Linux, { isBehindProxy }: { isBehindProxy?: boolean }): Backend {
  const proxyOnly = isBehindProxy ? BEHIND_PROXY : undefined;
  const uid = process.getuid?.() || STAND_IN_FOR_ROOT;
  const gid = process.getgid?.() || STAND_IN_FOR_ROOT;

  async function build(context: BuildContext): Promise<Built> {
    const { access, request } = context;
    // Under `restricted` it is the gateway that looks names up.
    const hosts = request.confinement.network === "open" ? await readFile("/etc/hosts", "utf8").catch(() => "") : "";

    async function mounts(tools: MountTools): Promise<string[]> {
      const steps = planMounts(
        { access, ...request, files: generatedFiles(uid, gid, hosts, request.confinement.gitAuthor) },
        realHost,
      );
      // These are tmpfs, and a writable one is a way to fill the memory.
      const sealed = [...steps.filter(({ kind }) => kind === "empty-folder").map(({ target }) => target), "/"];
      return [
        ...["--uid", `${uid}`, "--gid", `${gid}`, "--hostname", "sandbox", "--proc", "/proc", "--dev", "/dev"],
        ...steps.flatMap((step) => optionsFor(step, tools)),
        ...sealed.flatMap((target) => ["--remount-ro", target]),
      ];
    }

    const { gatewayPort, needsProxy, ...running } = await linux(context, { mounts, proxyOnly });
    // Only the gateway can swap a secret in.
    const proxy = needsProxy || request.gateway.hostSecrets?.length ? { port: gatewayPort } : undefined;
    return {
      ...running,
      program: INSIDE.program(request.program),
      inside: {
        cwd: access.workspace ?? INSIDE.workspace,
        session: INSIDE.session,
        inbox: INSIDE.inbox,
        outputs: INSIDE.outputs,
        loaded: INSIDE.loaded,
        extensions: access.extensions,
        gatewayUrl: `http://127.0.0.1:${gatewayPort}`,
      },
      env: baseEnvironment(request.confinement, { ...INSIDE, tmp: "/tmp", proxy }),
    };
  }

  return { build, check: (layout, host) => void planMounts({ ...layout, files: generatedFiles(uid, gid, "") }, host) };
}

function optionsFor(step: Step, { pin, feed, tmpfs }: MountTools): string[] {
  switch (step.kind) {
    case "bind":
      return [step.writable ? "--bind-fd" : "--ro-bind-fd", pin(step.source), step.target];
    case "link":
      return ["--symlink", step.to, step.target];
    case "file":
      return ["--ro-bind-data", feed(step.content), step.target];
    case "tmpfs":
      return tmpfs(step.target, TMP_BYTES);
    case "empty-folder":
      return ["--tmpfs", step.target];
    case "unreadable-file":
      // Devices do not open on this kind of mount.
      return ["--ro-bind", "/dev/null", step.target];
  }
}

function generatedFiles(uid: number, gid: number, hosts: string, gitAuthor?: string): Record<string, string> {
  return {
    "/etc/passwd": `agent:x:${uid}:${gid}:Tandem agent:${INSIDE.home}:/bin/bash\n`,
    "/etc/group": `agent:x:${gid}:\n`,
    "/etc/hosts": `127.0.0.1 localhost sandbox\n::1 localhost\n${hosts}`,
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
    "/etc/resolv.conf": `nameserver ${SLIRP.nameServer}\n`,
    [INSIDE.gitConfig]: gitConfigFor(gitAuthor),
  };
}
